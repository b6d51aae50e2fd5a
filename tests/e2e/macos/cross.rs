//! From Linux, with the managed Clang and the generated sysroot.

use super::{SYSTEM, cross_part, demo, planned, set};
use crate::macho::{image, images};
use crate::support::Project;

const OPENCL: &str = "/System/Library/Frameworks/OpenCL.framework/Versions/A/OpenCL";

const DEMO: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"
    version = "2.300.1"
    [lib.demo]
    kind = ["shared", "static", "module"]
    sources = ["demo.c"]
    public-include = ["include"]
    uses = ["openmp", "portable"]
    version-script = "demo.map"
    [bin.tool]
    sources = ["tool.c"]
    uses = ["demo"]
    //- demo.map
    DEMO_2 { global: demo_sum; demo_div*; demo_gone; local: *; };
    //- include/demo.h
    int demo_sum(int count);
    //- demo.c
    #include <assert.h>
    #include <sched.h>
    #include <omp.h>
    int internal(void) { cpu_set_t cpus; return sched_getaffinity(0, sizeof cpus, &cpus); }
    double _Complex demo_divide(double _Complex a, double _Complex b) { return a / b; }
    int demo_sum(int count) {
        int sum = internal();
        assert(count >= 0);
    #pragma omp parallel
        __sync_fetch_and_add(&sum, count);
        return sum;
    }
    //- tool.c
    #include "demo.h"
    int main(void) { return demo_sum(1); }
"#;

#[test]
fn the_core_is_built_with_opencl_and_openmp_and_without_cuda() {
    let project = Project::core();
    let test = project.gpukiln("test --target mac-clang --out out").ok();
    test.says(&["built, cannot run here"]).never_says(&["passed", "warning"]);

    let library = image(project.path("out/lib/libkiln.dylib"));
    assert_eq!((library.arch, library.kind, &*library.minimum_os), ("arm64", "dylib", "13.0.0"));
    assert!(library.is_signed);
    let libraries = [SYSTEM, OPENCL, "/usr/lib/libc++.1.dylib", "@rpath/libomp.dylib"];
    assert_eq!(library.libraries, set(&libraries));
    assert_eq!(library.imports["_clEnqueueNDRangeKernel"], OPENCL);
    assert_eq!(library.imports["___kmpc_fork_call"], "@rpath/libomp.dylib");
    assert!(!library.imports.keys().any(|name| name.contains("cuda")));
    assert!(library.exports.contains("_kiln_reduce"), "{:?}", library.exports);

    let openmp = image(project.path("out/lib/libomp.dylib"));
    assert!(openmp.is_signed && openmp.exports.contains("___kmpc_fork_call"));
    assert!(images(project.path("out/lib/libkiln.a")).iter().all(|member| member.arch == "arm64"));
}

#[test]
fn an_intel_tree_has_names_versions_run_paths_exports_and_signatures() {
    let project = Project::new(DEMO);
    project.build("--target mac-clang-x86_64");
    let [library, module, program] = ["lib/libdemo.2.dylib", "lib/demo.so", "bin/tool"]
        .map(|name| image(project.path("out").join(name)));
    for (file, kind) in [(&library, "dylib"), (&module, "bundle"), (&program, "program")] {
        assert_eq!((file.arch, file.kind, &*file.minimum_os), ("x86_64", kind, "13.0.0"));
        assert!(file.is_signed, "the {kind}");
    }
    // 300 does not fit in the minor number's eight bits.
    assert_eq!(library.id.unwrap(), ["@rpath/libdemo.2.dylib", "2.0.0", "2.255.1"]);
    assert_eq!(library.exports, set(&["_demo_divide", "_demo_sum"]));
    assert_eq!(library.rpaths, ["@loader_path"]);
    assert_eq!(program.rpaths, ["@loader_path/../lib"]);
    assert_eq!(program.imports["_demo_sum"], "@rpath/libdemo.2.dylib");
    assert_eq!(image(project.path("out/lib/libomp.dylib")).arch, "x86_64");

    assert_eq!(project.build("--target mac-clang-x86_64"), [""; 0]);
    project.edit("demo.map", "demo_gone", "internal");
    project.build("--target mac-clang-x86_64");
    assert!(image(project.path("out/lib/libdemo.dylib")).exports.contains("_internal"));
}

#[test]
fn a_universal_debug_tree_is_the_same_from_any_folder_and_from_the_cache() {
    const FLAGS: &str = "--target mac-universal --profile debug";
    let (first, second) = (Project::new(DEMO), Project::in_folder("other, plàce/deeper", DEMO));
    first.build(FLAGS);
    second.build(FLAGS);
    let compare = format!("diff -r out '{}'", first.path("out").display());
    second.sh(&compare).ok();
    first.sh("grep -rl -e gpukiln-test- -e /prefixes/ -e /bundled/ out").exits(1);

    for name in [
        "bin/tool",
        "bin/tool.dSYM/Contents/Resources/DWARF/tool",
        "lib/demo.so",
        "lib/libdemo.a",
        "lib/libdemo.dylib",
        "lib/libomp.dylib",
    ] {
        let slices = images(first.path("out").join(name));
        assert_eq!(slices.iter().map(|slice| slice.arch).collect::<Vec<_>>(), ["x86_64", "arm64"]);
    }
    assert!(images(first.path("out/bin/tool")).iter().all(|slice| slice.is_signed));
    first.sh("grep -q tool.c out/bin/tool.dSYM/Contents/Resources/DWARF/tool").ok();
    assert!(first.read("out/share/demo/build-record.json").contains("\"osx-64\""));
    assert_eq!(first.build(FLAGS), [""; 0]);

    let third =
        Project::new(DEMO).with_env("GPUKILN_CACHE_DIR", first.scratch.path().join("cache"));
    third.write("gpukiln.lock", &first.read("gpukiln.lock"));
    assert_eq!(third.build(&format!("{FLAGS} --locked --offline")), [""; 0]);
    third.sh(&compare).ok();

    let commands = planned(&first, FLAGS).join("\n");
    for words in
        ["--target=arm64-apple-macos13.0", "--target=x86_64-apple-macos13.0", "lipo -create"]
    {
        assert!(commands.contains(words), "{commands}");
    }
}

#[test]
fn a_universal_tree_takes_each_architectures_sources_but_only_one_header() {
    let project = demo(
        r#"
        default-target = "old"
        [template.config]
        input = "config.h.in"
        output = "config.h"
        values = { WHERE = "${os}" }
        [lib.demo]
        sources = ["${arch}.c"]
        public-headers = ["${gen}/config.h"]
        //- toolchains/old.toml
        extends = "mac-universal"
        macos = "11.0"
        //- config.h.in
        #define WHERE @WHERE@
        //- aarch64.c
        int neon;
        //- x86_64.c
        int sse;
        "#,
    );
    project.build("");
    let [intel, arm] = images(project.path("out/lib/libdemo.dylib")).try_into().unwrap();
    assert_eq!((intel.exports, arm.exports), (set(&["_sse"]), set(&["_neon"])));
    assert_eq!([intel.minimum_os, arm.minimum_os], ["11.0.0"; 2]);

    project.edit("gpukiln.toml", "${os}", "${arch}");
    project.gpukiln("build").exits(1).says(&["include/config.h differs between arm64 and x86_64"]);
}

#[test]
fn in_a_universal_trace_each_half_waits_for_its_own_steps() {
    let project = demo("\n[bin.tool]\nsources = ['tool.c']\n//- tool.c\nint main(void) {}");
    project.build("--target mac-universal --timings");
    let trace = project.read("target/gpukiln/mac-universal/release/work/trace.json");
    let trace: serde_json::Value = serde_json::from_str(&trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    for half in ["", "x86_64:"] {
        let link =
            events.iter().find(|it| it["args"]["step"] == format!("{half}link:bin.tool:tool"));
        let compile = format!("{half}compile:bin.tool:tool.c.o");
        assert_eq!(link.unwrap()["args"]["needs"], serde_json::json!([compile]));
    }
}

#[test]
fn a_users_sdk_takes_the_sysroots_place_and_brings_its_frameworks() {
    let project = demo(
        r#"
        default-target = "mac-clang"
        [bin.tool]
        sources = ["tool.c"]
        ldflags = ["-framework", "Accelerate"]
        //- tool.c
        #include <Accelerate/Accelerate.h>
        int main(void) { return cblas_isamax(); }
        "#,
    );
    let lacking = project.gpukiln("build").exits(1);
    lacking
        .says(&["bin.tool links the framework Accelerate", "SDKROOT"])
        .never_says(&["not found"]);

    let project = project.with_env("SDKROOT", "My.sdk");
    project.gpukiln("build").exits(1).says(&["My.sdk, which is no macOS SDK", "unset it"]);

    let framework = "My.sdk/System/Library/Frameworks/Accelerate.framework";
    project.sh(&format!("cp -R '{}' My.sdk", cross_part("sysroot"))).ok();
    project.add(&format!(
        "//- {framework}/Headers/Accelerate.h
        int cblas_isamax(void);
        //- {framework}/Accelerate.tbd
        --- !tapi-tbd
        tbd-version: 4
        targets: [ arm64-macos ]
        install-name: /System/First
        exports:
          - targets: [ arm64-macos ]
            symbols: [ _cblas_isamax ]
        ..."
    ));
    project.build("");
    assert_eq!(image(project.path("out/bin/tool")).imports["_cblas_isamax"], "/System/First");

    // An SDK is no immutable prefix: a change to it is seen.
    project.edit(&format!("{framework}/Accelerate.tbd"), "First", "Second");
    assert_eq!(project.build(""), ["link:bin.tool:tool"]);
    project.edit("My.sdk/SDKSettings.json", "\"15.5\"", "\"15.1\"");
    project.build("");
    let program = image(project.path("out/bin/tool"));
    assert_eq!((&*program.sdk, &*program.imports["_cblas_isamax"]), ("15.1.0", "/System/Second"));
}

#[test]
fn a_shipped_library_loses_its_prefix_and_keeps_a_true_signature() {
    let project = demo(
        r#"
        [dependencies]
        crypto = { conda = "openssl 3.*" }
        [bin.tool]
        sources = ["tool.c"]
        uses = ["crypto"]
        //- tool.c
        #include <openssl/crypto.h>
        int main(void) { return !OpenSSL_version(OPENSSL_DIR); }
        "#,
    );
    project.build("--target mac-clang");
    project.sh("grep -q /gpukiln/ssl out/lib/libcrypto.3.dylib; ! grep -rq /prefixes/ out").ok();
    assert!(image(project.path("out/lib/libcrypto.3.dylib")).is_signed);
}

#[test]
fn the_sysroot_has_what_macos_has_and_no_more() {
    let project = demo(
        r#"
        default-target = "mac-clang"
        [bin.tool]
        sources = ["tool.cpp"]
        uses = ["opencl"]
        cxxflags = ["-Werror"]
        std = "c++20"
        //- tool.cpp
        #define CL_TARGET_OPENCL_VERSION 300
        #include <OpenCL/opencl.h>
        #include <charconv>
        #if __has_include(<CL/cl.h>) || defined(CL_VERSION_2_0) || !defined(CL_VERSION_1_2)
        #error this is not the OpenCL of macOS
        #endif
        struct Table { cl_int (*finish)(cl_command_queue) CL_EXT_SUFFIX__VERSION_1_0_DEPRECATED; };
        int main() {
            char text[32];
            std::to_chars(text, text + 32, 1);
            if (!clCreateCommandQueue(nullptr, nullptr, 0, nullptr)) throw new int;
        }
        "#,
    );
    project.build("");
    let imports = image(project.path("out/bin/tool")).imports;
    assert_eq!(imports["_clCreateCommandQueue"], OPENCL);
    assert_eq!(imports["___cxa_throw"], "/usr/lib/libc++.1.dylib");

    // The stub has this function, but the libc++ of macOS 13.0 has not.
    project.edit("tool.cpp", "32, 1)", "32, 1.5)");
    project.gpukiln("build").exits(1).says(&["introduced in macOS 13.3"]);
}

#[test]
fn what_cannot_be_built_from_linux_is_named() {
    let project = demo(
        r#"
        [lib.demo]
        sources = ["demo.cu"]
        //- demo.cu
        __global__ void kernel() {}
        //- demo.c
        int demo;
        //- toolchains/odd.toml
        extends = "linux-gcc"
        universal = true
        "#,
    );
    project.gpukiln("build --target mac-clang").exits(1).says(&["macOS", "10.2"]);
    project.edit("gpukiln.toml", "demo.cu", "demo.c");
    project.gpukiln("build --target mac-gcc").exits(1).says(&["GCC 14", "build it on a Mac"]);
    project.gpukiln("build --target odd").exits(2).says(&["odd.toml:2", "only macOS"]);
    assert!(planned(&project, "--target mac-gcc")[0].starts_with("gcc-14 -arch arm64 "));
    project.edit("gpukiln.toml", "[lib.demo]", "[lib.demo]\nuses = ['mpi']");
    project.gpukiln("build --target mac-clang").exits(1).says(&["`mpi`", "open-mpi"]);
}
