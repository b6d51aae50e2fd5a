"""Calls one hook of a build back end, as PEP 517 has it, and writes its result to a file."""
import sys

sys.path[:] = [folder for folder in sys.path if folder]

import functools
import importlib
import json
import os

call = json.loads(sys.argv.pop())
sys.path[:0] = map(os.path.abspath, call["path"])
module, _, attributes = call["backend"].partition(":")
backend = functools.reduce(getattr, filter(None, attributes.split(".")), importlib.import_module(module))
# Only the hooks that list requirements are optional.
hook = getattr(backend, call["hook"], lambda *_: [])
result = hook(*call["args"])
with open(call["answer"], "w") as answer:
    json.dump(result, answer)
