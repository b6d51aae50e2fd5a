//! The toolchain that a Python gets, and what is refused before the command starts.

use super::{KERNEL, bare_environment, checkouts};
use crate::support::Project;

/// Compiles as torch would, and says with what.
const EXTENSION: &str = r#"
    //- setup.py
    import os, subprocess
    import torch
    ext_modules = "CUDAExtension()"
    subprocess.check_call([os.environ["CUDA_HOME"] + "/bin/nvcc", "-arch=sm_80", "-c", "k.cu"])
    subprocess.check_call("$CXX -I$CUDA_HOME/include m.cpp -L$CUDA_HOME/lib64 -lcublas && ./a.out", shell=True)
    print("for", os.environ["TORCH_CUDA_ARCH_LIST"])
    //- m.cpp
    #include <cstdio>
    #include <cublas_v2.h>
    #include <cuda_runtime_api.h>
    int main() { std::printf("CUDA %d, ABI %d, cuBLAS %d and %d\n", CUDART_VERSION, _GLIBCXX_USE_CXX11_ABI, HEADER, library()); }
"#;

/// The extension, and `.venv` with as much of a torch as gpukiln reads. Returns its `site-packages` too.
fn with_torch(cuda: &str) -> (Project, String) {
    let project = checkouts(&["."], &[EXTENSION, KERNEL]);
    let packages = bare_environment(&project, ".venv");
    let files = format!(
        r#"
        //- torch/__init__.py
        open("imported", "w")
        //- torch/version.py
        __version__ = '2.6.0+local'
        cuda: "str | None" = {cuda}
        hip = None
        //- nvidia/cublas/include/cublas_v2.h
        #define HEADER 1
        extern "C" int library();
        //- nvidia/cuda_runtime/include/cuda_runtime_api.h
        #error "the toolkit's own must be used"
        "#
    );
    project.add(&files.replace("//- ", &format!("//- {packages}/")));
    project
        .write(&format!("{packages}/torch/lib/libtorch_python.so"), "\0sm_\0sm_50 sm_80 sm_90a\0");
    project.write(
        &format!("{packages}/torch/lib/libc10.so"),
        "\0_ZN3c105ErrorC2ENS_14SourceLocationESs\0",
    );
    let library = "cc -shared -xc - -Wl,-soname,libcublas.so.12 -o lib/libcublas.so.12";
    project.sh(&format!("cd {packages}/nvidia/cublas; mkdir lib; echo 'int library() {{ return 7; }}' | {library}")).ok();
    (project, packages)
}

#[test]
fn torch_decides_the_toolkit_the_abi_the_architectures_and_the_headers() {
    let (project, packages) = with_torch("'13.0'");
    project.write("bin/nvidia-smi", "#!/bin/sh\necho 8.9");
    let with_gpu = |command: &str| {
        project.sh(&format!("PATH=$PWD/bin:$PATH $GPUKILN exec -- .venv/bin/python {command}")).ok()
    };
    with_gpu("setup.py install").says(&["89, since this machine has them", "for 8.9+PTX"]);
    let build = with_gpu("setup.py bdist_wheel");
    let build =
        build.says(&["with torch 2.6.0 for CUDA 13.0", "CUDA 13.0, since torch was built with it"]);
    // CUDA 13 has no sm_50.
    build.says(&["CUDA 13000, ABI 0, cuBLAS 1 and 7", "for 8.0+PTX;9.0a+PTX"]);

    // An upgrade in place must not meet the compiles of the old headers.
    project.edit(&format!("{packages}/nvidia/cublas/include/cublas_v2.h"), "HEADER 1", "HEADER 2");
    let script = "TORCH_CUDA_ARCH_LIST='Ampere 9.0' $GPUKILN exec -- sh -c '. .venv/bin/activate && python setup.py'";
    project.sh(script).ok().says(&["cuBLAS 2 and 7", "for Ampere 9.0"]);
    project
        .gpukiln("exec --cuda-archs 86 -- .venv/bin/python setup.py")
        .ok()
        .says(&["for 8.6+PTX"]);
}

#[test]
fn what_cannot_work_is_refused_before_the_command_starts() {
    let (project, packages) = with_torch("'13.0'");
    let (build, fits) = ("-- .venv/bin/python setup.py", "`--target linux-cuda13");
    let pip = format!("-- {}/bin/pip --python .venv install", super::build_tools().display());
    project.write("pyproject.toml", "[build-system]\nrequires = [\"setuptools\"]\n");
    for (arguments, texts) in [
        (format!("--target linux-cuda12 {build}"), ["linux-cuda12 has CUDA 12.9", fits]),
        (format!("--target linux-gcc {build}"), ["linux-gcc has no CUDA", fits]),
        (format!("--target mac-clang {build}"), ["another kind of machine", fits]),
        (format!("{pip} ."), ["setup.py imports torch", "add `--no-build-isolation`"]),
        (format!("{pip} -e .[all]"), ["an isolated build", "add `--no-build-isolation`"]),
        ("-- .venv/bin/python -m build".into(), ["an isolated build", "add `--no-isolation`"]),
    ] {
        project.gpukiln(&format!("exec {arguments}")).exits(1).says(&texts).never_says(&["Failed"]);
    }
    project.gpukiln("wheel --target linux-cuda12").exits(1).says(&[fits]);

    project.edit(&format!("{packages}/torch/version.py"), "'13.0'", "None");
    project
        .gpukiln("wheel")
        .exits(1)
        .says(&["torch 2.6.0 for the CPU only", "install a torch for CUDA"]);
    assert!(!project.path("imported").exists(), "torch was imported");
    project.sh(&format!("rm -r {packages}/torch")).ok();
    project.gpukiln("wheel").exits(1).says(&[".venv/bin/python has none", "pip install torch"]);
    // What comes first in a script may install it.
    let script = project.gpukiln("exec -- sh -c 'true && .venv/bin/python setup.py'");
    script.exits(1).says(&["warning: setup.py imports torch", "ModuleNotFoundError"]);
}

#[test]
fn a_cuda_that_cannot_be_installed_is_looked_for_on_the_machine() {
    let (project, _) = with_torch("'11.8'");
    let refusal = project.gpukiln("exec -- .venv/bin/python setup.py").exits(1);
    refusal.says(&["gpukiln installs no CUDA 11", "error: host has", "point CUDA_HOME at it"]);
}

#[test]
fn doctor_and_init_know_an_extension() {
    let (project, packages) = with_torch("'12.1'");
    project.sh("rm gpukiln.toml").ok();
    let report = project.gpukiln("doctor --json").ok().json();
    assert_eq!(report["target"], "linux-cuda12+cuda12.1+gcc12");
    assert_eq!(report["versions"]["torch"], "2.6.0");
    project.gpukiln("doctor").ok().says(&[
        "torch 2.6.0 for CUDA 12.1",
        "from before C++11",
        "50, 80, 90a",
    ]);
    let wrong = project.gpukiln("doctor --target linux-cuda13").exits(1);
    wrong.says(&["no other major release", "`--target linux-cuda12+cuda12.1+gcc12`"]);
    project.write("bin/nvcc", "#!/bin/sh\necho 'Cuda compilation tools, release 11.8, V11.8.89'");
    project
        .sh("PATH=$PWD/bin:$PATH $GPUKILN doctor")
        .ok()
        .says(&["has CUDA 11.8 and torch is for 12.1"]);
    project
        .sh(&format!("rm -r {packages}/torch; $GPUKILN doctor"))
        .exits(1)
        .says(&["pip install torch"]);

    project.gpukiln("init").ok().says(&["`gpukiln wheel`"]).never_says(&["gpukiln build"]);
    assert!(!project.path("gpukiln.toml").exists());
    project.gpukiln("init --no-python").ok();
    assert!(project.read("gpukiln.toml").contains("m.cpp"));
}

/// As in a conda environment that is older than the machine.
#[test]
fn the_machines_compiler_is_refused_where_python_loads_an_older_libstdcxx() {
    let (project, _) = with_torch("'12.9'");
    project.write("old/versions", "GLIBCXX_3.4.26 { global: *; };");
    let flags = "-Wl,-soname,libstdc++.so.6,--version-script=versions";
    project.sh(&format!("cd old; echo 'int x;' | cc -shared -xc - {flags} -o libstdc++.so.6")).ok();
    let script = "LD_LIBRARY_PATH=$PWD/old $GPUKILN exec --target host+cuda12.9 -- .venv/bin/python setup.py";
    project
        .sh(script)
        .exits(1)
        .says(&["which ends at GLIBCXX_3.4.26", "`--target linux-cuda12+gcc12`"]);
}

#[test]
fn headers_that_pip_did_not_install_are_taken_from_conda_forge() {
    let (project, packages) = with_torch("'12.9'");
    for headers in [format!("{packages}/torch/include"), ".venv/include".into()] {
        project.write(&format!("{headers}/ATen/cuda/CUDAContext.h"), "");
        let report = project.gpukiln("doctor --json").ok().json();
        let sections = report["sections"].as_array().unwrap();
        let dependencies = sections.iter().find(|it| it["title"] == "Dependencies").unwrap();
        assert!(dependencies.to_string().contains("cusolver"), "{dependencies}");
        project
            .sh(&format!("rm -r {headers}/ATen; $GPUKILN doctor"))
            .ok()
            .never_says(&["cusolver"]);
    }
}
