//! Static libraries that are built for an old glibc, and linked on the machine's newer one.

use crate::support::Project;

const LIBRARY: &str = r#"
    //- gpukiln.toml
    project.name = "demo"
    lib.demo = { sources = ["demo.c"], kind = "static", cflags = ["-ffast-math"], libs = ["m"], uses = ["threads"] }
    //- demo.c
    #define _GNU_SOURCE
    #include <math.h>
    #include <pthread.h>
    int demo(double x) { return pthread_yield() + (int)pow(x, x) + (int)lgamma(x); }
    //- main.c
    int demo(double);
    int main(void) { return demo(3); }
"#;

#[test]
fn a_retired_name_gives_way_to_its_successor_or_gets_a_warning() {
    let project = Project::new(LIBRARY);
    project.gpukiln("build --out out").ok().never_says(&["glibc"]);
    project.sh("nm target/gpukiln/*/*/work/lib/libdemo.a").says(&["pthread_yield", "__pow_finite"]);
    project.sh("nm out/lib/libdemo.a").never_says(&["pthread_yield", "_finite"]);
    project
        .sh("cc main.c $(PKG_CONFIG_PATH=out/lib/pkgconfig pkg-config --libs demo); ./a.out")
        .exits(27);

    project.write("demo.c", "extern int sys_nerr;\nint demo(void) { return sys_nerr; }");
    for _ in 0..2 {
        let build = project.gpukiln("build --out out").ok();
        build.says(&["lib/libdemo.a uses `sys_nerr`", "glibc 2.32", "strerror"]);
    }
    project.sh("nm out/lib/libdemo.a").says(&["sys_nerr"]);
}

#[test]
fn every_name_that_this_machine_has_retired_is_known() {
    let project = Project::new(LIBRARY);
    let setup = project.gpukiln("setup --json").ok().json();
    let project = project.with_env("OLD", setup["prefixes"]["compiler"].as_str().unwrap());
    let listing = r#"names() {
            (cd "$1"; nm -D --defined-only libc.so.6 libm.so.6 libpthread.so.0 libdl.so.2 librt.so.1 libresolv.so.2) |
                sed -n 's/.* \(\w*\)@@GLIBC_2.*/\1/p' | sort -u
        }
        names "$(dirname "$(cc -print-file-name=libc.so.6)")" > ../new
        names "$OLD"/*/sysroot/lib64 | comm -23 - ../new"#;
    let retired = project.sh(listing).ok().stdout;
    let uses =
        retired.lines().map(|name| format!("extern char {name}; char *use_{name} = &{name};\n"));
    project.write("demo.c", &String::from_iter(uses));
    project.edit("gpukiln.toml", "-ffast-math", "-fno-builtin");
    let warnings = project.gpukiln("build --out out").ok().stderr;

    // Whatever the machine's linker misses was announced.
    let link =
        "cc main.c -Wl,--whole-archive out/lib/libdemo.a -Wl,--no-whole-archive -lm -pthread";
    let complaints = project.sh(link).exits(1).stderr;
    let missed = complaints.split("undefined reference to `").skip(1);
    for name in missed.filter_map(|rest| rest.split('\'').next()).filter(|name| *name != "demo") {
        assert!(warnings.contains(&format!("`{name}`")), "{name}");
    }
}
