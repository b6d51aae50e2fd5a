#!/usr/bin/env python3
"""Writes recipes/cuda-names.toml from the headers in NVIDIA's wheels.

    record_cuda_names.py INDEX FOLDER > recipes/cuda-names.toml

INDEX is a package index as pip takes it, which must serve ranges. FOLDER keeps the headers between runs.
"""

import io
import re
import subprocess
import sys
import textwrap
import zipfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import Request, urlopen

INDEX, FOLDER = sys.argv[1].rstrip("/"), Path(sys.argv[2])
TOOLKIT = "cuda-runtime cuda-nvcc cuda-crt cuda-cccl cuda-nvrtc nvml-dev cublas cusparse cusolver curand cufft nvtx"
ARCHS = [50, 53, 60, 61, 70, 75, 80, 89, 90, 100]
DEVICE_HEADERS = ["cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "cuda_fp4.h"]

# The header to include, the files that it stands for, and the form of their public names.
APIS = [
    ("cuda.h", "cuda.h", r"cu[A-Z]\w+|CU_\w+|CU[a-z]\w+|CUDA_[A-Z0-9_]+"),
    ("cuda_runtime.h", "cuda_runtime*.h driver_*.h library_types.h texture_types.h surface_types.h", r"cuda[A-Z]\w+|CUDA_[RC]_\w+"),
    ("cuda_profiler_api.h", "cuda_profiler_api.h", r"cudaProfiler\w+"),
    ("cublas_v2.h", "cublas_api.h cublas_v2.h", r"cublas[A-Z]\w+|CUBLAS_\w+"),
    ("cublasLt.h", "cublasLt.h", r"cublasLt\w+|CUBLASLT_\w+"),
    ("cusparse.h", "cusparse.h", r"cusparse[A-Z]\w+|CUSPARSE_\w+|[bc]sr\w+Info(?:_t)?"),
    ("cusolverDn.h", "cusolverDn.h cusolver_common.h", r"cusolver[A-Z]\w+|CUSOLVER_\w+"),
    ("curand.h", "curand.h", r"curand[A-Z]\w+|CURAND_\w+"),
    ("cufft.h", "cufft.h", r"cufft[A-Z]\w+|CUFFT_\w+"),
    ("nvrtc.h", "nvrtc.h", r"nvrtc[A-Z]\w+|NVRTC_\w+"),
    ("nvml.h", "nvml.h", r"nvml[A-Z]\w+|NVML_\w+"),
    ("cudnn.h", "cudnn*.h", r"cudnn[A-Z]\w+|CUDNN_\w+"),
    ("nccl.h", "nccl.h", r"nccl[A-Z]\w+|NCCL_\w+"),
]


class Remote(io.RawIOBase):
    """A wheel's headers are a thousandth of it."""

    def __init__(self, url):
        self.url, self.at = url, 0
        self.size = int(self.get("0-0").headers["Content-Range"].split("/")[1])

    def get(self, span):
        return urlopen(Request(self.url, headers={"Range": f"bytes={span}"}))

    def seekable(self):
        return True

    readable = seekable

    def seek(self, offset, whence=0):
        self.at = offset + [0, self.at, self.size][whence]
        return self.at

    def readinto(self, buffer):
        count = min(len(buffer), self.size - self.at)
        if count > 0:
            buffer[:count] = self.get(f"{self.at}-{self.at + count - 1}").read()
        self.at += count
        return count


def numbers(version):
    return tuple(map(int, re.findall(r"\d+", version)))


@cache
def wheels(package):
    page = f"{INDEX}/{package}/"
    links = re.findall(r'href="([^"#]*-([\d.]+)-py[^"#]*(?:linux[^"#]*x86_64|any)\.whl)', urlopen(page).read().decode())
    return {version: urljoin(page, link) for link, version in links}


def open_wheel(package, version):
    return zipfile.ZipFile(io.BufferedReader(Remote(wheels(package)[version]), 1 << 20))


def last_updates(package):
    return {numbers(version)[:2]: version for version in sorted(wheels(package), key=numbers)}


def unpack(folder, pins):
    if not (folder / "done").exists():
        for package, version in pins:
            wheel = open_wheel(package, version)
            for name in wheel.namelist():
                if "/include/" in name and not name.endswith("/"):
                    path = folder / name.split("/include/", 1)[1].removeprefix("cccl/")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(wheel.read(name))
        (folder / "done").touch()
    return folder


def toolkit_pins(version):
    wheel = open_wheel("cuda-toolkit", version)
    metadata = wheel.read(next(name for name in wheel.namelist() if name.endswith("METADATA"))).decode()
    for package, part, pin in set(re.findall(r"Requires-Dist: ((?:nvidia-)?([a-z-]+?)(?:-cu\d+)?) ?\(?==([\d.]*\d)", metadata)):
        if part in TOOLKIT.split():
            yield package, max((it for it in wheels(package) if numbers(it)[:3] <= numbers(pin)[:3]), key=numbers)


def code(path):
    return re.sub(r'/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"', "", path.read_text("latin-1"), flags=re.S)


def outermost(text):
    """Without directives, macros, template heads, and all that is in braces or parentheses."""
    text = re.sub(r"^\s*#(?:.*\\\n)*.*", "", text, flags=re.M)
    count = 1
    while count:
        text, count = re.subn(r"\{[^{}]*\}|\([^()]*\)|<[^<>;]*>", lambda it: {"{": ";", "(": "@", "<": " "}[it[0][0]], text)
    return re.sub(r"\b_?(?:CCCL|THRUST|CUB)_\w+\s*@?", "", text)


def library_names(folder):
    for space, patterns in [("thrust", ["*.h", "iterator/*.h"]), ("cub", ["*.cuh", "[bditw]*[ekrdp]/*.cuh"])]:
        files = sorted(path for it in patterns for path in (folder / space).glob(it) if "detail" not in path.parts)
        found = defaultdict(list)
        for path in files:
            declared = r"\b(?:struct|class|using)\s+(?:[\w:]*::)?(\w+)\s*[;:=]|\b(\w+)\s*@|_t (device|host|seq)\s*;"
            for name in map("".join, re.findall(declared, outermost(code(path)))):
                if re.fullmatch(r"[a-z][a-z0-9_]+|[A-Z]+[a-z]\w*", name) and name not in ("decltype", "noexcept", "operator"):
                    found[name].append(path)
        for name, paths in found.items():
            best = min(paths, key=lambda it: (it.stem.replace("_", "") not in name.lower().replace("_", ""), -len(it.stem)))
            yield f"{space}::{name}", str(best.relative_to(folder))


def device_names(folder):
    """Each intrinsic with its header, and the oldest architecture for which that declares it."""
    present = [name for name in DEVICE_HEADERS if (folder / name).exists() and (folder / "crt").exists()]
    for arch in ARCHS:
        flags = [f"-D__CUDA_ARCH__={arch}0", f"-D__CUDA_ARCH_LIST__={arch}0", "-D__CUDACC__", "-D__NVCC__", f"-I{folder}"]
        source = "".join(f"#include <{name}>\n" for name in present)
        text = subprocess.run(["g++", "-E", "-xc++", *flags, "-"], input=source, capture_output=True, text=True, errors="replace").stdout
        for file, piece in re.findall(r'^# \d+ "([^"]*)".*\n((?:[^#\n].*\n|\n)*)', text, flags=re.M):
            if file.startswith(str(folder)) and not re.search(r"/(nv|cuda)/", file[len(str(folder)):]):
                header = next((it for it in present if Path(file).stem == Path(it).stem), "cuda_runtime.h")
                declared = r"\(\(device\)\)[^;{}=]*?[\s*&](__[a-z]\w+|atomic[A-Z]\w+|h2?[a-z]+\d*|make_\w+)\s*\((?!\()|struct[^;{}]*?\s(__nv_\w+|__half2?)\s*\{|typedef \w+ (nv_\w+);"
                yield from ((name, header, arch) for name in map("".join, re.findall(declared, piece)) if "internal" not in name)


def names(folder):
    """From a name to its header and its architecture."""
    found = {}
    for header, patterns, form in APIS:
        for path in sorted(path for it in patterns.split() for path in folder.glob(it)):
            text = code(path)
            for name in re.findall(rf"\b(?:{form})\b", text):
                if not re.search(r"_(st|enum|H|H_|H__|v\d|64|ptsz|ptds)$", name):
                    found.setdefault(name, (header, None))
            for scope, body in re.findall(r"struct (?:__device_builtin__ )?(cuda[A-Z]\w+)\s*\{([^{}]*)\}", text):
                found.update({f"{scope}::{field}": (header, None) for field in re.findall(r"(\w+)(?:\[\w+\])?;", body)})
    found.update((name, (header, None)) for name, header in library_names(folder))
    for name, header, arch in sorted(device_names(folder), key=lambda it: DEVICE_HEADERS.index(it[1])):
        found.setdefault(name, (header, arch if arch > ARCHS[0] else None))
    for pattern in ["cu*.h", "nv*.h", "cooperative_groups/*.h", "thrust/*.h", "thrust/iterator/*.h", "thrust/system/cuda/experimental/*.h", "cub/*.cuh", "cub/*/*.cuh", "cuda/*", "cuda/std/*"]:
        files = (str(path.relative_to(folder)) for path in folder.glob(pattern) if path.is_file())
        found.update((file, (None, None)) for file in files if not re.search(r"__|detail/|agent/", file))
    return found


def family(name, header):
    """Names whose releases are known together: a release may lack the wheel of one library."""
    path = header or name
    return next((it for it in ["thrust", "cub/", "cuda/", "cublas", "cusparse", "cusolver", "curand", "cufft", "nvrtc", "nvml"] if path.startswith(it)), "")


@cache
def words(folder):
    return {word for path in folder.rglob("*.*h") for word in re.findall(r"(\w+)\s*[(<]", code(path))}


def is_inside(name, folder):
    """Thrust and CUB declare some names in their inner headers."""
    space, _, rest = name.partition("::")
    return space in ("thrust", "cub") and rest in words(folder / space)


def write(product, folders):
    releases = sorted(folders)
    with ThreadPoolExecutor(2) as pool:
        tables = dict(zip(releases, pool.map(names, map(folders.get, releases))))
    known = defaultdict(set)
    for release, table in tables.items():
        for name, (header, _) in table.items():
            known[family(name, header)].add(release)
    groups = defaultdict(list)
    for name in sorted(set().union(*tables.values())):
        having = [it for it in releases if name in tables[it]]
        header, arch = tables[having[-1]][name][0], tables[having[0]][name][1]
        seen, bound = known[family(name, header)], [it for it in having if tables[it][name][1]]
        shown = lambda release: '"%d.%d"' % release
        keys = {
            "of": product != "CUDA" and f'"{product}"',
            "header": header and f'"{header}"',
            "since": having[0] != min(seen) and not is_inside(name, folders[min(seen)]) and shown(having[0]),
            "until": having[-1] != max(seen) and not is_inside(name, folders[max(seen)]) and shown(having[-1]),
            "sm": arch,
            "sm-until": arch and bound[-1] != having[-1] and shown(bound[-1]),
        }
        lines = "".join(f"{key} = {value}\n" for key, value in keys.items() if value)
        if lines and lines != f'of = "{product}"\n':
            groups[lines].append(name)
    for lines, members in sorted(groups.items()):
        print(f'\n[[group]]\n{lines}names = """\n{textwrap.fill(" ".join(members), 150, break_on_hyphens=False)}"""')


def unpack_all(name, pins):
    with ThreadPoolExecutor(6) as pool:
        return dict(zip(pins, pool.map(lambda it: unpack(FOLDER / f"{name}-{it[0]}.{it[1]}", pins[it]), pins)))


print("# Written by tools/record_cuda_names.py from the headers in NVIDIA's wheels, which start at CUDA 11.8, cuDNN 8.5")
print("# and NCCL 2.13. cuda-changes.toml has the keys, and what the headers do not show.")
write("CUDA", unpack_all("cuda", {release: toolkit_pins(it) for release, it in last_updates("cuda-toolkit").items()}))
for product, name in [("cuDNN", "cudnn"), ("NCCL", "nccl")]:
    packages = [f"nvidia-{name}-cu11", f"nvidia-{name}-cu12"]
    write(product, unpack_all(name, {release: [(it, version)] for it in packages for release, version in last_updates(it).items() if release >= (2, 0)}))
