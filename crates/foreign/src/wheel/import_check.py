"""Loads the binaries of an unpacked wheel as their users will: after torch, if they are for it."""
import sys

sys.path[:] = [folder for folder in sys.path if folder]

import ctypes
import importlib
import importlib.util
import json

plan = json.loads(sys.argv.pop())
sys.path[:0] = plan["folders"]
for name, stub in plan["stubs"].items():
    try:
        ctypes.CDLL(name)
    except OSError:
        ctypes.CDLL(stub)
        print("gpukiln-note:", name, "is not on this machine, so its stub stood in for the import")
if plan["torch"]:
    import torch


def load_alone(name, file):
    spec = importlib.util.spec_from_file_location(name, file)
    spec.loader.exec_module(importlib.util.module_from_spec(spec))


for name, file in plan["modules"].items():
    try:
        # An editable install of the project comes before any folder.
        if getattr(importlib.import_module(name), "__file__", None) != file:
            load_alone(name, file)
    except ModuleNotFoundError as error:
        if not error.name or error.name.partition(".")[0] == name.partition(".")[0]:
            raise
        load_alone(name, file)
        print("gpukiln-note:", name, "was imported without its package, which needs", error.name)
for file in plan["libraries"]:
    ctypes.CDLL(file)
