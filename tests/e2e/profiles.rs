//! Profiles, by what the built files hold.

use crate::support::Project;

#[test]
fn the_profiles_for_profilers_and_debuggers_record_device_code() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project = { name = "demo", cuda-archs = "80" }
        device.k = { sources = "k.cu", kind = "ptx" }
        //- k.cu
        __global__ void k(int *p) { *p = 1; }
        "#,
    );
    for (profile, has_lines, is_debug) in
        [("release", false, false), ("profiling", true, false), ("device-debug", true, true)]
    {
        project.gpukiln(&format!("build --profile {profile}")).ok().never_says(&["warning"]);
        let ptx = project.read(&format!(
            "target/gpukiln/linux-cuda12/{profile}/out/share/demo/k.compute_80.ptx"
        ));
        assert_eq!((ptx.contains(".loc\t"), ptx.contains("sm_80, debug")), (has_lines, is_debug));
    }
    let ptx = project.gpukiln("exec --profile profiling -- nvcc -ptx k.cu -o -").ok().stdout;
    assert!(ptx.contains(".loc\t"));
}

#[test]
fn a_profile_of_ones_own_reaches_products_parts_conditions_and_the_matrix() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        profile.checked = { inherits = "debug", opt-level = 2, defines = "MINE=4" }
        profile.lean = { inherits = "checked", debug = false, ldflags = "-Wl,-z,now" }
        bin.app = { sources = "part/main.c", variant = { when.profile = "debug", defines = "MORE=1" } }
        cmake.part = { dir = "part" }
        matrix.profiles = ["release", "lean"]
        //- part/CMakeLists.txt
        cmake_minimum_required(VERSION 3.16)
        project(part C)
        add_executable(inner main.c)
        install(TARGETS inner)
        //- part/main.c
        #if !defined __OPTIMIZE__ || defined NDEBUG
        #error wrong flags
        #endif
        #ifndef MORE
        #define MORE 0
        #endif
        int main(void) { return MINE + MORE; }
        "#,
    );
    project.build("--profile lean");
    project.sh("out/bin/app").exits(5);
    project.sh("out/bin/inner").exits(4);
    project.sh("readelf -d out/bin/app | grep NOW; readelf -d out/bin/inner | grep NOW").ok();
    project.sh("readelf --debug-dump=info out/bin/*").ok().never_says(&["main.c"]);
    assert!(project.read("out/share/demo/build-record.json").contains("\"lean\""));
    project.gpukiln("matrix --profile lean").ok().says(&["lean"]);

    let manifest = project.read("gpukiln.toml");
    for (from, to, message) in [
        ("inherits = \"debug\"", "inherits = \"lean\"", "inherits from itself"),
        ("inherits = \"debug\"", "inherits = \"debgu\"", "`debug`"),
        (
            "profile.checked",
            "profile.release.inherits = 'debug'\nprofile.checked",
            "cannot inherit",
        ),
        ("opt-level = 2", "opt-level = 7", "from 0 to 3"),
        ("when.profile = \"debug\"", "when.profile = \"laen\"", "`lean`"),
        ("profile.lean", "profile.'../up' = {}\nprofile.lean", "../up"),
    ] {
        project.write("gpukiln.toml", &manifest.replace(from, to));
        project.gpukiln("build").exits(2).says(&[message, "gpukiln.toml:"]);
    }
    project.write("gpukiln.toml", &manifest);
    project.gpukiln("build --profile laen").exits(2).says(&["`lean`"]);
}

#[test]
fn nvidias_demangler_is_one_flag_away() {
    let project = Project::new("//- gpukiln.toml\nproject.name = 'demo'");
    project
        .gpukiln("exec --target linux-cuda12 --with cu++filt -- cu++filt _Z1kPi")
        .ok()
        .says(&["k(int *)"]);
}

#[test]
#[ignore = "downloads about a gigabyte"]
fn nvidias_profiler_debugger_and_sanitizer_start() {
    let project = Project::new("//- gpukiln.toml\nproject.name = 'demo'");
    for (name, program, banner) in [
        ("compute-sanitizer", "compute-sanitizer", "Compute Sanitizer"),
        ("cuda-gdb", "cuda-gdb", "GNU gdb"),
        ("nsight-compute", "ncu", "Nsight Compute"),
    ] {
        let line = format!("exec --target linux-cuda12 --with {name} -- {program} --version");
        project.gpukiln(&line).ok().says(&[banner]);
    }
}
