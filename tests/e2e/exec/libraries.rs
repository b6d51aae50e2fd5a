//! What `--with` and `host+cuda` bring, and the advice that names them.

use super::{KERNEL, MANIFEST, project};
use crate::compat::with_gcc;

#[test]
fn the_machines_compiler_gets_a_managed_toolkit_and_keeps_its_headers() {
    let project = project(&[
        MANIFEST,
        KERNEL,
        "//- own.cu\n#include <gnu/libc-version.h>\n#include <nvml.h>\nstatic_assert(__GLIBC_MINOR__ > 28);",
    ]);
    let script =
        "nvcc -arch=sm_80 k.cu main.cpp own.cu -o app; ls $CUDA_HOME/targets/*/include/nvml.h";
    project.gpukiln(&format!("exec --target host+cuda12.9 --with nvml -- sh -ec '{script}'")).ok();
    let major = project.sh("cc -dumpversion").ok().stdout;
    project.sh("./app").ok().says(&[&format!("CUDA 12090 with GCC {}", major.trim())]);

    project.write("gpukiln.toml", "project.name = 'demo'\nbin.app.sources = ['k.cu', 'main.cpp']");
    project.build("--target host+cuda12.9 --cuda-archs 80");
    project.sh("out/bin/app").ok().says(&[&format!("GCC {}", major.trim())]);
}

#[test]
fn a_compiler_that_is_too_new_gets_the_toolkit_that_would_do_before_any_download() {
    let project = with_gcc(project(&[MANIFEST]), "14.2.0", "2.36");
    let home = project.path("../home");
    let refusal = project
        .with_env("GPUKILN_HOME", home)
        .gpukiln("exec --offline --target host+cuda12.4 -- true");
    refusal.exits(1).says(&["CUDA 12.4 does not work with GCC 14", "`--target host+cuda12.8`"]);
}

#[test]
fn any_package_and_boosts_components_can_be_had_also_by_a_project_that_wants_them_static() {
    let project = project(&[
        MANIFEST,
        r#"
        //- main.cpp
        #include <boost/program_options.hpp>
        #include <png.h>
        int main() { boost::program_options::options_description all("all"); return !png_access_version_number(); }
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 3.20)
        project(demo CXX)
        set(Boost_USE_STATIC_LIBS ON)
        find_package(Boost COMPONENTS program_options REQUIRED)
        find_package(PNG REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app Boost::program_options PNG::PNG)
        "#,
    ]);
    let exec = |with: &str| {
        project.gpukiln(&format!(
            "exec --target linux-gcc --with cmake{with} -- sh -ec 'cmake --fresh -B b; make -C b'"
        ))
    };
    exec("").exits(1).says(&["`--with boost:program_options`"]);
    exec(",boost:program_options").exits(1).says(&["PNG", "`--with conda:PACKAGE`"]);
    exec(",boost:program_options,zlib,conda:libpng").ok().says(&["no static Boost"]);
    project.sh("b/app").ok();
    exec(",conda:").exits(2).says(&["conda:libpng"]);
    exec(",conda:no-such-package").exits(1).says(&["no package `no-such-package`"]);
}

#[test]
fn advice_names_the_flag_and_never_an_install() {
    let project = project(&[
        MANIFEST,
        "//- blas.c
        #include <cublas_v2.h>
        //- cuda.c
        #include <cuda_runtime.h>
        //- zlib.c
        #include <zlib.h>
        //- main.c
        int main(void) { return 0; }
        //- Makefile
        TOOLKIT := /usr/local/cuda-9.9/bin
        all: ; $(TOOLKIT)/nvcc --version",
    ]);
    // The C library of Debian 12 and later has this header, and the managed one's has not.
    project.write("own.c", "#include <sys/rseq.h>\n");
    for (target, command, advice) in [
        ("linux-cuda12", "cc -c blas.c", "`--with cublas`"),
        ("linux-cuda12", "cc main.c -lcusolver", "`--with cusolver`"),
        ("linux-cuda12", "cc -c zlib.c", "`--with zlib`"),
        ("linux-cuda12", "cc -c own.c", "`--target host+cuda12.9`"),
        ("linux-cuda12", "make", "make 'TOOLKIT=$(CUDA_HOME)/bin'"),
        ("linux-gcc", "cc -c cuda.c", "`--target linux-cuda12`"),
        ("linux-gcc", "cc main.c -lboost_thread", "`--with boost:thread`"),
    ] {
        let output = project.gpukiln(&format!("exec --target {target} -- {command}"));
        output.says(&[advice, "Failed"]).never_says(&["Install", "install the"]);
    }
    project.gpukiln("exec --target linux-cuda12 -- make 'TOOLKIT=$(CUDA_HOME)/bin'").ok();
}

/// Each with a header, and a line of a C++ program that needs its library.
fn check_recipes(target: &str, recipes: &[(&str, &str, &str)]) {
    for (name, header, line) in recipes {
        let project = project(&[]);
        project.write("gpukiln.toml", &format!("project.name = 'demo'\nbin.app = {{ sources = 'main.cpp', std = 'c++17', uses = '{name}' }}"));
        project.write("main.cpp", &format!("#include <{header}>\nint main() {{ {line}; }}\n"));
        project.build(&format!("--target {target}"));
        project
            .gpukiln(&format!("exec --target {target} -- c++ -std=c++17 -fsyntax-only main.cpp"))
            .ok();
    }
}

#[test]
fn the_small_libraries_have_recipes() {
    check_recipes(
        "linux-gcc",
        &[("zlib", "zlib.h", "zlibVersion()"), ("eigen", "Eigen/Core", "Eigen::Vector2f()")],
    );
}

#[test]
fn a_projects_own_library_or_entry_goes_before_a_recipe_of_that_name() {
    let project = project(&[r#"
        //- gpukiln.toml
        project.name = 'demo'
        dependencies.protobuf = { header = 'math.h', libs = ['m'] }
        lib.zlib.sources = ['z.c']
        bin.app = { sources = ['main.c'], uses = ['zlib', 'protobuf'] }
        //- z.c
        int own(void) { return 5; }
        //- main.c
        int own(void);
        int main(void) { return own(); }
    "#]);
    project.build("--target host --offline");
    project.sh("out/bin/app").exits(5);
}

#[test]
#[ignore = "downloads gigabytes; .ci/full runs it"]
fn the_large_cuda_libraries_and_others_have_recipes() {
    check_recipes(
        "linux-cuda12",
        &[
            ("cudnn", "cudnn.h", "cudnnGetVersion()"),
            ("cusolver", "cusolverDn.h", "cusolverDnCreate(nullptr)"),
            ("cusparselt", "cusparseLt.h", "cusparseLtInit(nullptr)"),
            ("cutensor", "cutensor.h", "cutensorGetVersion()"),
            ("npp", "npp.h", "nppGetLibVersion()"),
            ("nvjpeg", "nvjpeg.h", "nvjpegCreateSimple(nullptr)"),
            ("cupti", "cupti.h", "cuptiGetVersion(nullptr)"),
            ("cutlass", "cutlass/cutlass.h", "(void)cutlass::Status::kSuccess"),
            ("openblas", "cblas.h", "cblas_sdot(0, nullptr, 1, nullptr, 1)"),
            ("hdf5", "hdf5.h", "H5open()"),
            (
                "protobuf",
                "google/protobuf/message.h",
                "google::protobuf::ShutdownProtobufLibrary()",
            ),
            ("opencv", "opencv2/core.hpp", "cv::getNumThreads()"),
            ("python", "Python.h", "static_assert(PY_MAJOR_VERSION == 3)"),
        ],
    );
}
