"""Prints what gpukiln needs to know of this Python, and imports nothing that is installed in it."""
import sys

# The current folder is a project's, whose files could stand in for the modules below.
sys.path[:] = [folder for folder in sys.path if folder]

import importlib.machinery
import importlib.util
import json
import os
import sysconfig


def libstdcxx():
    """The file that an extension module gets, which a run path of this Python's may choose."""
    try:
        import ctypes

        ctypes.CDLL("libstdc++.so.6")
        with open("/proc/self/maps") as maps:
            return next(line.split(None, 5)[5].strip() for line in maps if "/libstdc++.so" in line)
    except (ImportError, OSError, StopIteration):
        return None


def glibc():
    try:
        return os.confstr("CS_GNU_LIBC_VERSION").split()[1]
    except (AttributeError, OSError, ValueError):
        return None


torch = importlib.util.find_spec("torch")
facts = {
    "executable": sys.executable,
    "version": "%d.%d.%d" % sys.version_info[:3],
    "prefix": sys.prefix,
    "base_prefix": sys.base_prefix,
    "include_dir": sysconfig.get_path("include"),
    "multiarch": sysconfig.get_config_var("MULTIARCH") or None,
    "module_suffixes": importlib.machinery.EXTENSION_SUFFIXES,
    "search_path": sys.path,
    "torch_dir": os.path.dirname(torch.origin) if torch and torch.has_location else None,
    "libstdcxx": libstdcxx(),
    "glibc": glibc(),
}
# On a line of its own, whatever a .pth file has printed.
print("\n" + json.dumps(facts))
