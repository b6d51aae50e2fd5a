//! Builds for a Python, with real Pythons, front ends and back ends. All but `with_torch` do without
//! torch, whose place a folder with its `version.py` takes where the choice of a target is tested.

mod fitting;
mod front_ends;
mod wheels;
mod with_torch;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Project, run};

/// A pybind11 module with a kernel, built by setuptools.
const MODULE: &str = r#"
    //- pyproject.toml
    [build-system]
    requires = ["setuptools", "pybind11"]
    build-backend = "setuptools.build_meta"
    //- setup.py
    import os, subprocess, pybind11
    from setuptools import Extension, setup
    from setuptools.command.build_ext import build_ext

    class Build(build_ext):
        def build_extension(self, module):
            os.makedirs(self.build_temp, exist_ok=True)
            module.extra_objects = [self.build_temp + "/k.o"]
            subprocess.check_call(["nvcc", "-c", "k.cu", "-o", *module.extra_objects])
            super().build_extension(module)

    module = Extension("demo._C", ["m.cpp"], depends=["k.cu"], include_dirs=[pybind11.get_include()])
    module.libraries, module.extra_compile_args = ["cudart"], ["-O0", "-g1"]
    setup(name="demo", version="1.0", packages=["demo"], ext_modules=[module], cmdclass={"build_ext": Build})
    //- demo/__init__.py
    from ._C import runtime
    //- m.cpp
    #include <iostream>
    #include <pybind11/pybind11.h>
    int runtime();
    PYBIND11_MODULE(_C, module) { module.def("runtime", [] { std::cout << "CUDA " << runtime() << std::endl; }); }
"#;

const KERNEL: &str = r#"
    //- k.cu
    #include <cassert>
    __global__ void scale(float* x) { assert(x); x[threadIdx.x] *= 2.0f; }
    int runtime() {
        int version = CUDART_VERSION;
        if (cudaRuntimeGetVersion(&version) == 12345) scale<<<1, 1>>>(nullptr);
        return CUDART_VERSION;
    }
"#;

/// An environment that all tests share, and none changes.
fn shared_environment(name: &str, packages: &[&str]) -> PathBuf {
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let (lock, mark) = (File::create(dir.with_extension("lock")).unwrap(), dir.join("packages"));
    lock.lock().unwrap();
    if fs::read_to_string(&mark).ok() != Some(packages.join(" ")) {
        run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&dir)).ok();
        run(Command::new(dir.join("bin/pip")).args(["install", "--quiet"]).args(packages)).ok();
        fs::write(mark, packages.join(" ")).unwrap();
    }
    dir
}

fn build_tools() -> PathBuf {
    let packages =
        ["setuptools>=70.1", "pybind11", "scikit-build-core", "meson-python", "build", "uv"];
    shared_environment("python", &packages)
}

/// The files of `fixtures` in each of these folders, below a manifest that brings the repository's
/// lock. `$TOOLS` is an environment with the front ends and back ends.
fn checkouts(folders: &[&str], fixtures: &[&str]) -> Project {
    let project =
        Project::new("//- gpukiln.toml\nproject.name = \"demo\"").with_env("TOOLS", build_tools());
    for (folder, fixture) in
        folders.iter().flat_map(|it| fixtures.iter().map(move |text| (it, text)))
    {
        project.add(&fixture.replace("//- ", &format!("//- {folder}/")));
    }
    project
}

/// A new, empty environment in the project, as uv would make it. Returns its `site-packages`.
fn bare_environment(project: &Project, name: &str) -> String {
    let script =
        format!("python3 -m venv --without-pip {name}; echo {name}/lib/python*/site-packages");
    project.sh(&script).ok().stdout.trim().to_owned()
}
