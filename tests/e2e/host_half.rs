//! An edit of device code does not compile the host code again, and changes no byte by that.

use std::fs;

use crate::split::{library, parts};
use crate::staleness::{Tree, assert_same};
use crate::support::{Project, Road, run, strings};

/// Host code comes before and after the kernels, and nothing external before the anonymous namespace.
const SOURCE: &str = r#"
    //- a.cu
    #include <vector>
    static std::vector<int> before() { return {1, 2}; }
    namespace {
    __constant__ int factor;
    __device__ int scale(int x) { return x * factor + 1001; }
    template <class T> __global__ void kernel(T* p) {
      *p = scale(*p) + 2002;
    }
    }
    alignas(64) int table[100] = {7};
    int after(int* p) {
      for (int size : before()) kernel<<<1, size>>>(p);
      return table[3];
    }"#;

/// Builds, and checks the result against the long way. Returns whether the host code was compiled.
#[track_caller]
fn compiles_host(project: &Project, flags: &str) -> bool {
    let ran = project.build(flags);
    let short = Tree::read(&project.path("out"));
    fs::remove_dir_all(project.path("target")).unwrap();
    let long_way = project.build(&format!("{flags} --no-host-reuse"));
    assert!(parts(&long_way, "a.cu").contains(&"host"), "{flags}: {long_way:?}");
    assert_same(&short, &Tree::read(&project.path("out")), flags);
    assert!(!parts(&ran, "a.cu").contains(&"embed"), "{flags}: the fatbin did not fit");
    parts(&ran, "a.cu").contains(&"host")
}

/// Whether the host code is compiled after each of: a constant in a kernel, an architecture added, and a
/// line added to a kernel.
#[track_caller]
fn check_edits(target: &str, keys: &str, expected: [bool; 3]) {
    let project = library(keys, SOURCE);
    let flags = |archs| format!("--target {target} --cuda-archs {archs}");
    project.build(&flags("80"));
    project.edit("a.cu", "2002", "2003 * p[1]");
    let constant = compiles_host(&project, &flags("80"));
    let added = compiles_host(&project, &flags("80,90"));
    project.edit("a.cu", "  *p = ", "  if (p[2]) return;\n  *p = ");
    let line = compiles_host(&project, &flags("80,90"));
    assert_eq!([constant, added, line], expected, "{target} {keys}");
}

#[test]
fn device_edits_and_architectures_leave_the_host_half_alone() {
    check_edits("linux-cuda12", "", [false; 3]);
}

/// Thrust and CUB include this header, whose raw strings run over many lines.
#[test]
fn a_kernel_that_uses_libcudacxx_leaves_the_host_half_alone() {
    let project = library("", &SOURCE.replace("<vector>", "<vector>\n    #include <cuda/atomic>"));
    project.build("--cuda-archs 80");
    project.edit("a.cu", "2002", "2003");
    let ran = project.build("--cuda-archs 80");
    let ran = parts(&ran, "a.cu");
    assert!(ran.contains(&"fatbinary") && !ran.contains(&"host"), "{ran:?}");
}

#[test]
fn with_debug_information_or_clang_only_moved_lines_cost_a_compile() {
    check_edits(
        "linux-cuda12",
        "cudaflags = ['-g', '-lineinfo']\nseparable = true",
        [false, false, true],
    );
    check_edits("linux-cuda12-clang", "cudaflags = ['-g']", [false, false, true]);
}

#[test]
#[ignore = "takes minutes; .ci/full runs it"]
fn every_managed_release_and_mode_gives_the_long_ways_bytes() {
    for target in ["linux-cuda12.0", "linux-cuda12", "linux-cuda13", "linux-cuda12-clang"] {
        for keys in [
            "cudaflags = ['-O0', '-Xcompiler=-ffunction-sections']",
            "cudaflags = ['-g']",
            "cudaflags = ['-lineinfo']",
            "separable = true",
        ] {
            let project = library(keys, SOURCE);
            let flags = format!("--target {target} --cuda-archs 80");
            project.build(&flags);
            project.edit("a.cu", "2002", "2003 * p[1]");
            assert!(!compiles_host(&project, &flags), "{target} {keys}");
        }
    }
}

/// The programs that nvcc plans, run by a shell, with no help from gpukiln but for the module id.
#[test]
fn the_object_is_the_one_that_nvccs_own_steps_make_with_the_machines_assembler_too() {
    let project = library("", SOURCE).with_env("GPUKILN_BASE_DIR", "/");
    project.write(
        "compare.sh",
        r#"set -e
        call='nvcc -O2 -arch=sm_80 -c a.cu'
        $call -o ours.o
        sed -i 's/2002/2003 * p[1]/' a.cu
        $call -o ours.o
        export GPUKILN_CLIENT=
        mkdir kept
        strings ours.o | sed -n 's/.*_GLOBAL__N_\(_.\{8\}_4_a_cu_.\{8\}\).*/\1/p' | head -1 | tr -d '\n' > kept/a.module_id
        $call -o theirs.o --dryrun --keep --keep-dir kept 2>&1 | sed -n 's/^#\$ //p' |
            sed '/^[A-Z_]*=.* /d; /^rm /d; s/--gen_module_id_file//; s/^[A-Z_]*=/export &/' > plan.sh
        sh -e plan.sh
        for object in ours theirs; do objdump -hrtw $object.o | tail -n +4 | sed 's/[a-z]*.cudafe1.cpp//' > $object.txt
            objdump -s $object.o | tail -n +4 >> $object.txt; done
        diff ours.txt theirs.txt"#,
    );
    for target in ["linux-cuda12", "host+cuda12.9"] {
        project.sh("rm -rf kept; sed -i 's/2003 . p.1./2002/' a.cu").ok();
        let report = project.gpukiln(&format!("exec --json --target {target} -- sh compare.sh"));
        let ran = strings(&report.ok().json()["ran"]);
        assert_eq!(ran.iter().filter(|id| *id == "compile:ours.o").count(), 1, "{ran:#?}");
    }
}

#[test]
fn whatever_an_edit_of_a_kernel_does_to_the_host_code_is_compiled() {
    let project = Project::new(
        r#"//- gpukiln.toml
        project.name = 'demo'
        bin.demo.sources = ['a.cu']
        //- a.cu
        #include <cstdio>
        #define TEXT(...) #__VA_ARGS__
        #define LIST(...) TEXT(__VA_ARGS__)
        __global__ void kernel() { /**/ }
        int line(int it = __builtin_LINE()) { return it; }
        int main() { std::printf("%d %s %s", line(), LIST(__CUDA_ARCH_LIST__), R"(a
        #if 0
        b
        #endif
        )"); }"#,
    );
    for road in [Road::Watched, Road::Asked] {
        let prints = |archs: &str| {
            let mut build = project.command(&format!("build --out out --cuda-archs {archs}"));
            run(build.envs(road.variable())).ok();
            project.sh("out/bin/demo").ok().stdout.replace("\n", " ")
        };
        let original = project.read("a.cu");
        assert_eq!(prints("80"), "6 800 a #if 0 b #endif ");
        project.edit("a.cu", "/**/", "\n");
        assert_eq!(prints("80"), "7 800 a #if 0 b #endif ");
        project.edit("a.cu", "\nb\n", "\nc\n");
        assert_eq!(prints("80,86"), "7 800,860 a #if 0 c #endif ");
        project.write("a.cu", &original);
    }
}

#[test]
fn a_warning_moves_with_its_line_and_host_lto_takes_the_long_way() {
    let source = "//- a.cu\n__global__ void kernel() { /**/ }\nint less(int a, unsigned b) { return a < b; }";
    let project = library("cudaflags = ['-Xcompiler=-Wall']", source);
    project.gpukiln("build --cuda-archs 80").ok().says(&["a.cu:2:"]);
    project.edit("a.cu", "/**/", "\n");
    project.gpukiln("build --cuda-archs 80").ok().says(&["a.cu:3:"]).never_says(&["a.cu:2:"]);

    let project = library("cudaflags = ['-Xcompiler=-flto']", SOURCE);
    project.build("--cuda-archs 80");
    project.edit("a.cu", "2002", "2003");
    assert!(parts(&project.build("--cuda-archs 80"), "a.cu").contains(&"host"));
}
