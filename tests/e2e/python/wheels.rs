//! `gpukiln wheel`, judged by pip, readelf and the bytes.

use serde_json::{Value, json};

use super::{KERNEL, MODULE, bare_environment, checkouts};
use crate::support::{Project, strings};

/// A module with no binding library, which compiles at once.
const PLAIN: &str = r#"
    //- m.cpp
    #include <Python.h>
    int runtime();
    static PyObject* call(PyObject*, PyObject*) { return PyUnicode_FromFormat("CUDA %d", runtime()); }
    static PyMethodDef methods[] = {{"runtime", call, METH_NOARGS, __FILE__}, {}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo", nullptr, -1, methods};
    PyMODINIT_FUNC PyInit_demo() { return PyModule_Create(&module); }
"#;

const PLAIN_C: &str = r#"
    //- setup.py
    from setuptools import Extension, setup
    setup(name="demo", version="1.0", ext_modules=[Extension("demo", ["m.c"], libraries=[])])
    //- m.c
    #include <Python.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo"};
    PyMODINIT_FUNC PyInit_demo(void) { return PyModule_Create(&module); }
"#;

#[track_caller]
fn wheel(project: &Project, arguments: &str) -> Value {
    project.sh(&format!("$GPUKILN wheel --json {arguments}")).ok().json()
}

/// Builds `one` and `two/deeper`, and installs the second's wheel where there is nothing else.
#[track_caller]
fn check_both(project: &Project, python: &str) -> Value {
    let arguments = format!("--python {python} --cuda-archs 80,86");
    let before = project.sh("find one | sort").ok().stdout;
    let first = wheel(project, &format!("one {arguments} --out first"));
    assert_eq!(project.sh("find one | sort").ok().stdout, before);
    project.sh("chmod -R g+w two; find two -exec touch -d 2001-02-03 {} +").ok();
    let second = wheel(project, &format!("two/deeper {arguments}"));
    assert!(!strings(&first["ran"]).is_empty() && strings(&second["ran"]).is_empty(), "{second}");
    project.sh("cmp first/*-manylinux*_x86_64.whl two/deeper/dist/*.whl").ok();

    project
        .sh(&format!(
            "$TOOLS/bin/pip --python {python} install --no-index --target elsewhere first/*.whl"
        ))
        .ok();
    let setup = project.gpukiln("setup --json --target linux-gcc").ok().json();
    let home = setup["prefixes"]["compiler"].as_str().unwrap().split("/prefixes/").next().unwrap();
    let base = format!("$({python} -c 'import sys; print(sys.base_prefix)')/lib");
    let paths = format!(
        "-e {} -e {home} -e $TOOLS -e {base}/python -e .tmp-gpukiln",
        project.root.display()
    );
    project
        .sh(&format!("grep -r --exclude=direct_url.json --exclude='*.pyc' {paths} elsewhere"))
        .exits(1);
    project.sh("find elsewhere -name '*.so*' | xargs readelf -d").ok().never_says(&["[/", ":/"]);
    project
        .sh(&format!("PYTHONPATH=elsewhere {python} -c 'import demo; print(demo.runtime())'"))
        .ok()
        .says(&["CUDA 12090"]);
    let needs = &second["needs"];
    assert_eq!([&needs["machine_code"], &needs["ptx"]], [&json!(["80", "86"]), &json!(["86"])]);
    assert_eq!([&needs["driver"], &needs["torch"]], [&json!("525"), &json!(null)]);
    assert!(needs["glibc"].as_str().unwrap()[2..].parse::<u32>().unwrap() <= 28, "{needs}");
    second
}

const CHECKOUTS: &[&str] = &["one", "two/deeper"];

#[test]
fn setuptools_gives_the_same_wheel_from_any_checkout_with_its_libraries() {
    let project = checkouts(CHECKOUTS, &[MODULE, KERNEL]);
    let report = check_both(&project, "$TOOLS/bin/python");
    assert_eq!(strings(&report["imported"]), ["demo._C"]);
    assert!(
        matches!(&strings(&report["bundled"])[..], [one] if one.starts_with("libcudart.so.12"))
    );

    project.edit("one/k.cu", "2.0f", "3.0f");
    let edited = wheel(&project, "one --python $TOOLS --cuda-archs 80,86");
    assert!(strings(&edited["ran"]).iter().all(|id| id.contains("k.")), "{edited}");
    project.sh("cmp one/dist/*.whl first/*.whl").exits(1);
}

#[test]
fn so_does_scikit_build_core() {
    let fixture = r#"
        //- pyproject.toml
        build-system = { requires = ["scikit-build-core"], build-backend = "scikit_build_core.build" }
        project = { name = "demo", version = "1.0" }
        tool.scikit-build.build-dir = "build"
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 3.18)
        project(demo CXX CUDA)
        find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
        find_package(CUDAToolkit REQUIRED)
        Python_add_library(demo MODULE WITH_SOABI m.cpp k.cu)
        target_link_libraries(demo PRIVATE CUDA::cudart)
        set_target_properties(demo PROPERTIES CUDA_RUNTIME_LIBRARY None INSTALL_RPATH_USE_LINK_PATH ON)
        install(TARGETS demo DESTINATION .)
    "#;
    check_both(&checkouts(CHECKOUTS, &[fixture, PLAIN, KERNEL]), "$TOOLS/bin/python");
}

#[test]
fn so_does_meson_python() {
    let fixture = r#"
        //- pyproject.toml
        build-system = { requires = ["meson-python"], build-backend = "mesonpy" }
        project = { name = "demo", version = "1.0" }
        //- meson.build
        project('demo', 'cpp', 'cuda')
        import('python').find_installation(pure: false).extension_module('demo', 'm.cpp', 'k.cu', install: true)
    "#;
    check_both(&checkouts(CHECKOUTS, &[fixture, PLAIN, KERNEL]), "$TOOLS/bin/python");
}

/// Its `pyconfig.h` lies apart, and it has `/usr/lib` searched, where this machine's glibc is.
#[test]
fn debians_python_gets_a_wheel_for_older_systems_and_is_left_as_it_was() {
    let project = checkouts(&["."], &[PLAIN_C]);
    project.edit(
        "m.c",
        "{ return",
        "{ pthread_attr_t it; pthread_attr_setstacksize(&it, 0); return",
    );
    project.sh("/usr/bin/python3 -m venv --without-pip .venv").ok();
    let before = project.sh("find .venv | sort").ok().stdout;
    let report = wheel(&project, "");
    assert!(
        report["needs"]["glibc"].as_str().unwrap()[2..].parse::<u32>().unwrap() <= 17,
        "{report}"
    );
    assert_eq!(project.sh("find .venv | sort").ok().stdout, before);
    project.gpukiln("wheel --offline").ok().says(&["Imported demo", "GPUs    none"]);
}

#[test]
fn the_driver_is_left_to_the_machine() {
    let project = checkouts(&["."], &[PLAIN_C]);
    project.edit("setup.py", "[])", "[\"cuda\"])");
    project.edit(
        "m.c",
        "static",
        "#include <cuda.h>\nCUresult start(void) { return cuInit(0); }\nstatic",
    );
    let report = wheel(&project, "--python $TOOLS --target linux-cuda12");
    assert_eq!([&report["bundled"], &report["needs"]["driver"]], [&json!([]), &json!("525")]);
}

#[test]
fn a_wheel_that_cannot_be_built_or_imported_is_not_written() {
    let project = checkouts(&["."], &[PLAIN_C]);
    let fails = |texts: &[&str]| {
        project.sh("$GPUKILN wheel --python $TOOLS --target linux-cuda12").exits(1).says(texts);
        assert!(!project.path("dist").exists());
    };
    project.edit("m.c", "{ return", "{ extern void nowhere(void); nowhere(); return");
    fails(&["undefined symbol: nowhere", "does not import"]);
    project.edit("m.c", "static", "#include <curand.h>\nstatic");
    fails(&[
        "curand.h: No such file",
        "setuptools failed",
        "Add `--with curand` to `gpukiln wheel`",
    ]);
    project.write("pyproject.toml", "[build-system]\nrequires = [\"torch>=2\"]");
    fails(&["requires `torch>=2`", "--python"]);
    project.write("pyproject.toml", "[build-system]\nrequires = [\"a b c\"]");
    fails(&["a build requirement that cannot be read"]);
}

#[test]
fn wrong_calls_are_told_apart() {
    let project = checkouts(&["ext"], &[PLAIN_C]);
    bare_environment(&project, "bare");
    project.gpukiln("wheel").exits(2).says(&["is no Python project"]);
    project
        .gpukiln("wheel ext --python nowhere")
        .exits(2)
        .says(&["`--python nowhere` is no program"]);
    project.gpukiln("wheel ext --python false").exits(2).says(&["does not answer as a Python"]);
    project.gpukiln("wheel ext --out gpukiln.toml").exits(2).says(&["is no folder"]);
    project.gpukiln("wheel ext -C key").exits(2).says(&["KEY=VALUE"]);
    project.write("ext/pyproject.toml", "[build-system]\nrequires = 3\n");
    project.gpukiln("wheel ext --python bare").exits(2).says(&["pyproject.toml", "line 2"]);
}

#[test]
fn sources_above_the_python_project_leave_no_path_either() {
    let project = checkouts(&["one/python", "two/deeper/python"], &[PLAIN_C]);
    for folder in CHECKOUTS {
        project.write(&format!("{folder}/.git/HEAD"), "");
        project.write(&format!("{folder}/include/name.h"), "static const char where[] = __FILE__;");
        project.edit(&format!("{folder}/python/m.c"), "static", "#include <name.h>\nstatic");
        project.edit(&format!("{folder}/python/m.c"), "\"demo\"}", "\"demo\", where}");
        let include = "include_dirs=[__import__('os').path.abspath('../include')]";
        project.edit(&format!("{folder}/python/setup.py"), "libraries=[]", include);
        project
            .sh(&format!("$GPUKILN wheel {folder}/python --python $TOOLS"))
            .ok()
            .never_says(&["warning"]);
    }
    project.sh("cmp one/python/dist/*.whl two/deeper/python/dist/*.whl").ok();
}

#[test]
fn a_path_that_the_project_compiles_in_is_pointed_out() {
    let project = checkouts(&["."], &[PLAIN_C]);
    project.edit(
        "setup.py",
        "libraries=[]",
        "define_macros=[('HERE', '\"%s\"' % __import__('os').getcwd())]",
    );
    project.edit("m.c", "\"demo\"}", "\"demo\", HERE}");
    project.sh("$GPUKILN wheel --python $TOOLS").ok().says(&["in the wheel names", "other bytes"]);
}
