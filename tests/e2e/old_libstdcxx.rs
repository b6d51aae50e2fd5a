//! Libraries of a new compiler, in a process that has loaded an old libstdc++ first.

use crate::support::Project;

/// Each line of the library needs something that GCC 8's libstdc++ lacks.
const PLUGIN: &str = r#"
    //- gpukiln.toml
    project.name = "demo"
    lib.demo = { sources = ["demo.cpp"], kind = ["shared", "module"], std = "c++17" }
    //- demo.cpp
    #include <charconv>
    #include <filesystem>
    #include <iostream>
    #include <memory_resource>
    #include <sstream>
    extern "C" void run(std::ostream& theirs, std::pmr::memory_resource* usual) {
        std::ostringstream text;
        text << std::filesystem::path("a/b/../c").lexically_normal().string();
        std::string twice = text.str();
        twice.replace(1, 1, twice.data(), 3);
        char digits[32] = {};
        std::to_chars(digits, digits + 31, 0.1 + 0.2);
        std::cout << twice << ' ' << digits << ' ' << (std::pmr::get_default_resource() == usual);
        theirs << ' ' << 1.5 << std::endl;
        std::filesystem::file_size("absent");
    }
    //- host.cpp
    #include <dlfcn.h>
    #include <iostream>
    #include <memory_resource>
    #include <system_error>
    int main(int, char** argv) {
        void* plugin = dlopen(argv[1], RTLD_NOW);
        if (!plugin) return std::cout << dlerror(), 1;
        std::pmr::monotonic_buffer_resource own;
        std::pmr::set_default_resource(&own);
        try { ((void (*)(std::ostream&, void*))dlsym(plugin, "run"))(std::cout, &own); }
        catch (std::system_error const& error) { std::cout << "caught " << error.code().value(); }
    }
"#;

#[track_caller]
fn check(project: &Project, file: &str) {
    let headers = project.sh(&format!("objdump -p {file}")).ok().stdout;
    let newest = |family: &str| {
        let numbers = headers.split(family).skip(1).map(|rest| rest.lines().next().unwrap());
        numbers.map(|number| number.parse::<u32>().unwrap()).max().unwrap()
    };
    assert!(newest("GLIBCXX_3.4.") <= 25 && newest("CXXABI_1.3.") <= 11, "{headers}");
    project.sh(&format!("./host {file}")).ok().says(&["aa/cc 0.30000000000000004 1 1.5\ncaught 2"]);
}

#[test]
fn what_a_managed_compiler_links_loads_into_a_program_of_the_machine() {
    let project = Project::new(PLUGIN);
    project.sh("c++ -std=c++17 host.cpp -o host -ldl").ok();
    for target in ["linux-gcc", "linux-cuda13", "linux-clang"] {
        project.build(&format!("--target {target}"));
        check(&project, "out/lib/libdemo.so");
        check(&project, "out/lib/demo.so");
    }
    // A build may name the library itself, and before its objects are done.
    project
        .gpukiln("exec --target linux-gcc -- cc -std=c++17 -shared demo.cpp -lstdc++ -o by-hand.so")
        .ok();
    check(&project, "./by-hand.so");
}

#[test]
fn a_dependency_that_needs_a_newer_one_is_named() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        lib.demo = { sources = ["demo.c"], kind = "module", uses = ["future"] }
        //- recipes/deps/future.toml
        source = "system"
        roots = ["${env.FUTURE}"]
        libs = ["future"]
        ship = true
        //- demo.c
        int future(void);
        int demo(void) { return future(); }
        //- future/lib/make.sh
        echo 'int newest(void) { return 0; }' | cc -shared -fPIC -xc - -o ../../libnext.so -Wl,--version-script=versions
        echo 'int newest(void); int future(void) { return newest(); }' | cc -shared -fPIC -xc - -o libfuture.so -Wl,-soname,libfuture.so -L../.. -lnext
        //- future/lib/versions
        GLIBCXX_3.4.99 { global: *; };
        "#,
    );
    project.sh("cd future/lib && . ./make.sh").ok();
    let future = project.path("future");
    let project = project.with_env("FUTURE", future);
    project
        .gpukiln("build")
        .ok()
        .says(&["demo.so will not load", "libfuture.so needs GLIBCXX_3.4.99"]);
}
