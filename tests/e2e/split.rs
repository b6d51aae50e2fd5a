//! nvcc's own steps as nodes of the graph, and one run of cicc for several architectures.

use std::fs;

use object::{Object, ObjectSection};

use crate::staleness::{Tree, assert_same};
use crate::support::{Project, run, strings};

const CUDA: &str = "--target linux-cuda12";

pub fn library(keys: &str, sources: &str) -> Project {
    let project = Project::new(sources);
    let about = "[project]\nname = 'demo'\nversion = '1.0.0'";
    let manifest = format!("{about}\n[lib.demo]\nkind = ['static']\nsources = ['*.cu']\n{keys}\n");
    project.write("gpukiln.toml", &manifest);
    project
}

/// The parts of a source's compile that ran. The host compile is "host".
pub fn parts<'a>(ran: &'a [String], source: &str) -> Vec<&'a str> {
    let whole = format!("compile:lib.demo:{source}.o");
    let parts = ran.iter().filter_map(|id| id.strip_prefix(&whole)).map(str::trim);
    parts.map(|part| if part.is_empty() { "host" } else { part }).collect()
}

/// The parts that ran, without the preprocessing that every edit brings.
fn heavy_parts(project: &Project, archs: &str) -> String {
    let ran = project.build(&format!("{CUDA} --cuda-archs {archs}"));
    let mut parts = parts(&ran, "a.cu");
    parts.retain(|part| !part.starts_with("preprocess"));
    // Of two equal steps, either may be the one that runs.
    parts.join(", ").replace("compute_86", "compute_80")
}

#[test]
fn an_edit_reruns_only_the_parts_that_it_reaches() {
    let project = library(
        "",
        "//- a.cu
         #include \"b.h\"
         namespace { __global__ void add(int* p) { *p += STEP; } }
         void launch(int* p) { add<<<1, 32>>>(p); }
         //- b.h
         #define STEP 1 // first",
    );
    assert_eq!(
        heavy_parts(&project, "80,86"),
        "host, cicc compute_80, cudafe++, fatbinary, ptxas sm_80, ptxas sm_86"
    );
    project.edit("b.h", "first", "second");
    assert_eq!(project.build(&format!("{CUDA} --cuda-archs 80,86")), [""; 0]);
    project.edit("a.cu", "1, 32", "1, 64");
    assert_eq!(heavy_parts(&project, "80,86"), "host, cicc compute_80, cudafe++");
    assert_eq!(heavy_parts(&project, "80,86,89"), "fatbinary, ptxas sm_89");
    assert_eq!(heavy_parts(&project, "75,80,86,89"), "cicc compute_75, fatbinary, ptxas sm_75");
}

#[test]
fn a_comment_that_becomes_code_or_a_warning_is_not_overlooked() {
    let project = library(
        "cudaflags = ['-Xcompiler=-Wall']",
        "//- a.cu
         #include \"b.h\"
         #include \"c.h\"
         __global__ void kernel(int* p) { *p = value; }
         //- b.h
         #pragma once
         // words
         const int value = 1;
         //- c.h
         #pragma once",
    );
    let build = || project.gpukiln(&format!("build {CUDA} --cuda-archs 80"));
    build().ok();
    for (words, message) in [("words \\", "is undefined"), ("words\n/* /* */", "within comment")] {
        project.edit("b.h", "words", words);
        build().says(&[message]);
        project.edit("b.h", words, "words");
        build().ok().never_says(&[message]);
    }
}

#[test]
fn each_warning_and_error_appears_once_and_a_hit_replays_warnings() {
    let project = library(
        "",
        "//- a.cu
         #warning everywhere
         #if __CUDA_ARCH__ >= 900
         #warning newest
         #endif
         __global__ void kernel() { int idle; }",
    );
    let build = || project.gpukiln(&format!("build --json {CUDA} --cuda-archs 80,90"));
    for is_cached in [false, true] {
        let output = build().ok();
        assert_eq!(strings(&output.json()["ran"]).is_empty(), is_cached);
        for warning in ["warning: #warning everywhere", "warning: #warning newest", "\"idle\""] {
            assert_eq!(output.stderr.matches(warning).count(), 1, "{warning}: {}", output.stderr);
        }
        fs::remove_dir_all(project.path("target")).unwrap();
    }
    project.write("a.cu", "__global__ void kernel() { unknown(); }\n");
    let errors = build().exits(1).stderr;
    assert_eq!(errors.matches("a.cu(1): error").count(), 1, "{errors}");
}

/// What a plan's commands give when nvcc runs them whole is what their parts give.
#[test]
fn the_parts_make_the_device_code_that_nvcc_makes() {
    let sources = "//- a.cu
         __device__ int twice(int);
         __global__ void child() {}
         __global__ void kernel(int* p) {
           *p = twice(*p);
         #if __CUDA_ARCH__ < 900
           child<<<1, 1>>>();
         #endif
         }
         //- b.cu
         __device__ int twice(int x) { return 2 * x; }";
    let project = library("separable = true", sources);
    let flags = format!("{CUDA} --cuda-archs 80,86,90");
    project.build(&flags);
    let plan = project.gpukiln(&format!("plan --json {flags}")).ok().json();
    // A module's id is gpukiln's own, but for the source's name.
    let ids = regex::Regex::new(r"_[0-9a-f]{8}(_4_._cu)\w*").unwrap();
    let mut compared = 0;
    for step in plan["steps"].as_array().unwrap() {
        let argv = strings(&step["argv"]);
        if !argv[0].ends_with("nvcc") {
            continue;
        }
        let object = project.path(&strings(&step["outputs"])[0]);
        let describe = || {
            let tool = argv[0].replace("/bin/nvcc", "/bin/cuobjdump");
            let code = run(project.tool(tool, "-all -ptx -res-usage").arg(&object)).ok().stdout;
            let bytes = fs::read(&object).unwrap();
            let file = object::File::parse(&*bytes).unwrap();
            let section = |name| file.section_by_name(name).map(|it| it.data().unwrap().to_vec());
            let modules = String::from_utf8(section("__nv_module_id").unwrap()).unwrap();
            (code, ids.replace_all(&modules, "$1").into_owned(), section(".text"))
        };
        let split = describe();
        run(project.tool(&argv[0], "").args(&argv[1..])).ok();
        assert_eq!(split, describe(), "{}", step["id"]);
        assert!(split.0.contains("arch = sm_86"), "{}", split.0);
        compared += 1;
    }
    assert_eq!(compared, 3);
}

#[test]
fn a_call_that_is_not_understood_stays_whole_with_a_note() {
    let project =
        library("cudaflags = ['--source-in-ptx']", "//- a.cu\n__global__ void kernel() {}");
    let output = project.gpukiln(&format!("build --json {CUDA} --cuda-archs 80")).ok();
    assert_eq!(parts(&strings(&output.json()["ran"]), "a.cu"), ["host"]);
    output.says(&["note: nvcc runs whole for a.cu", "`--source-in-ptx` is not split"]);
}

#[test]
fn awkward_names_and_values_arrive_whole() {
    let project = Project::in_folder(
        "a b,$c'é",
        r#"//- gpukiln.toml
        [project]
        name = "demo"
        version = "1.0.0"
        [bin.demo]
        sources = ["x y,$z.cu"]
        include = ["in c,$d"]
        defines = ['TEXT="a, $b \\ `c`"', 'HERE="${project.dir}/data"']
        separable = true
        //- in c,$d/word.h
        #define WORD "word"
        //- x y,$z.cu
        #include <cstdio>
        #include "word.h"
        __global__ void kernel() {}
        int main() { std::printf("%s|%s|%s|%s", WORD, TEXT, __FILE__, HERE); }"#,
    );
    let build = format!("build --out out {CUDA} --cuda-archs 80 --profile debug");
    project.gpukiln(&build).ok().never_says(&["nvcc runs whole"]);
    let expected = format!("word|a, $b \\ `c`|x y,$z.cu|{}/data", project.root.display());
    assert_eq!(project.sh("out/bin/demo").ok().stdout, expected);
}

/// Code for which cicc looks at the architecture although its input is the same.
const EXCEPTIONS: &str = "
    //- math.cu
    __global__ void wave(float* p) { *p = cospif(*p); }
    //- libdevice.cu
    extern \"C\" __device__ float __nv_sinpif(float);
    __global__ void direct(float* p) { *p = __nv_sinpif(*p); }
    //- bound.cu
    __global__ void __launch_bounds__(64) few(float* p, int n) {
      float a[4];
      for (int i = 0; i < 4; i++) a[i] = p[i * n + threadIdx.x];
      for (int k = 0; k < n; k++)
        for (int i = 0; i < 4; i++) a[i] = a[i] * p[k + i * (n + 3)] + a[(i + 3) % 4];
      for (int i = 0; i < 4; i++) p[i * n + threadIdx.x] = a[i];
    }
    //- branch.cu
    __global__ void which(int* p) {
    #if __CUDA_ARCH__ >= 860
      *p = 1;
    #endif
    }";

/// Builds with and without sharing. Returns the steps that ran in each.
fn compare_sharing(project: &Project, flags: &str) -> [Vec<String>; 2] {
    let build = |switch| {
        _ = fs::remove_dir_all(project.path("target"));
        let ran = project.build(&format!("{flags} --no-cache {switch}"));
        (ran, Tree::read(&project.path("out")))
    };
    let (on, off) = (build(""), build("--no-shared-cicc"));
    assert_same(&on.1, &off.1, flags);
    [on.0, off.0]
}

#[test]
fn sharing_cicc_saves_runs_and_changes_no_byte() {
    let project = library("", EXCEPTIONS);
    project.write(
        "plain.cu",
        "__global__ void __launch_bounds__(256) f(float* p) { *p = sinf(*p); }\n",
    );
    let [on, off] = compare_sharing(&project, &format!("{CUDA} --cuda-archs 80,86"));
    let runs = |ran, source| parts(ran, source).iter().filter(|it| it.starts_with("cicc")).count();
    assert_eq!((runs(&on, "plain.cu"), runs(&off, "plain.cu")), (1, 2));
    for source in ["math.cu", "libdevice.cu", "bound.cu", "branch.cu"] {
        let work = format!("target/gpukiln/linux-cuda12/release/work/obj/lib.demo/{source}.o.nvcc");
        let ptx = |arch| project.read(&format!("{work}/compute_{arch}/unit.ptx"));
        assert_ne!(ptx(80).replace("sm_80", "sm_86"), ptx(86), "{source} shows no exception");
    }
}

/// Run this before giving a release a class: docs/speed.md says how.
#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn the_classes_hold_for_the_corpus() {
    for target in ["linux-cuda12.0", "linux-cuda12", "linux-cuda13"] {
        for flags in ["", "'--use_fast_math', '-lineinfo'", "'-G'"] {
            let project = library(&format!("std = 'c++17'\ncudaflags = [{flags}]"), EXCEPTIONS);
            project.write("corpus.cu", include_str!("../nvcc-plans/corpus.cu"));
            let [on, off] =
                compare_sharing(&project, &format!("--target {target} --cuda-archs 80,86,87,89"));
            assert!(parts(&on, "corpus.cu").len() < parts(&off, "corpus.cu").len(), "{target}");
        }
    }
}
