//! The install tree stands alone, and gpukiln touches only its own files in it.

use crate::support::Project;

const LIBRARY: &str = r#"
    //- gpukiln.toml
    project = { name = "demo", version = "2.0.0" }
    lib.demo = { sources = ["demo.cpp"], public-include = ["include"], uses = ["openmp"] }
    bin.app = { sources = ["main.c"], uses = ["demo"] }
    //- include/demo.h
    int digits(int number);
    //- demo.cpp
    #include <cassert>
    #include <stdexcept>
    #include <string>
    extern "C" int digits(int number) {
        assert(number >= 0);
        int sum = 0;
    #pragma omp parallel num_threads(2) reduction(+ : sum)
        try { throw std::runtime_error(std::to_string(number)); } catch (std::exception &e) { sum += std::string(e.what()).size(); }
        return sum;
    }
    //- main.c
    #include <demo.h>
    int main(void) { return digits(123); }
"#;

#[test]
fn a_moved_tree_runs_and_holds_no_path_of_the_machine() {
    for (target, openmp) in [("linux-gcc", "libgomp.so.1"), ("linux-clang", "libomp.so")] {
        let project = Project::new(LIBRARY);
        project.build(&format!("--target {target} --profile debug"));
        let setup = project.gpukiln(&format!("setup --json --target {target}")).ok().json();
        let (prefixes, _) =
            setup["prefixes"]["compiler"].as_str().unwrap().rsplit_once('/').unwrap();
        project.sh(&format!("grep -rlF -e '{prefixes}' -e \"$PWD\" out")).exits(1);

        project.sh("mv out ../moved; rm -r target; ../moved/bin/app").exits(6);
        let loaded = project.sh("ldd ../moved/bin/app").ok().stdout;
        for name in ["libdemo.so.2", "libstdc++.so.6", "libgcc_s.so.1", openmp] {
            assert!(
                loaded.contains(&format!("moved/bin/../lib/{name}")),
                "{name} is not the tree's:\n{loaded}"
            );
        }
        project.sh("cc main.c -I../moved/include -L../moved/lib -ldemo -Wl,-rpath,\"$PWD/../moved/lib\" -o user").ok();
        project.sh("./user").exits(6);
    }
}

#[test]
fn a_failed_build_leaves_the_tree_as_it_was() {
    let project = Project::new(LIBRARY);
    project.build("--target host");
    let contents = || project.sh("find out -type f | sort | xargs cksum").ok().stdout;
    let before = contents();
    project.edit("demo.cpp", "sum = 0", "sum = 1");
    project.edit("include/demo.h", "number", "n");
    project.edit("main.c", "digits(123)", "missing(123)");
    project.gpukiln("build --target host --out out").exits(1);
    assert_eq!(contents(), before);
}

#[test]
fn only_files_that_gpukiln_wrote_are_replaced_or_removed() {
    let project = Project::new(LIBRARY);
    project.write("out/include/demo.h", "mine");
    project
        .gpukiln("build --target host --out out")
        .exits(1)
        .says(&["out/include/demo.h exists, and gpukiln did not write it"]);
    assert_eq!(project.sh("find out -type f").ok().stdout, "out/include/demo.h\n");

    project.sh("mv out/include/demo.h out/include/mine.h").ok();
    project.build("--target host");
    project.edit("gpukiln.toml", "2.0.0", "3.0.0");
    project.build("--target host");
    project.sh("ls out/lib").ok().says(&["libdemo.so.3.0.0"]).never_says(&["libdemo.so.2"]);

    project.gpukiln("build --target host").ok();
    project.write("target/gpukiln/host/release/out/lib/notes.txt", "mine");
    project.write("target/other.txt", "mine");
    project.write("out/include/demo.h", "changed, so now mine");
    project.gpukiln("clean --out out").ok();
    let left = project.sh("find out target ! -type d | sort").ok().stdout;
    assert_eq!(
        left,
        "out/include/demo.h\nout/include/mine.h\ntarget/gpukiln/host/release/out/lib/notes.txt\ntarget/other.txt\n"
    );
}

#[test]
fn installing_a_project_into_itself_never_costs_it_a_header() {
    let project = Project::new(LIBRARY);
    project.gpukiln("build --target host --out .").ok();
    project.gpukiln("clean --out .").ok();
    assert!(project.path("include/demo.h").exists() && !project.path("lib").exists());
}

#[test]
fn a_renamed_project_takes_over_its_default_tree() {
    let project = Project::new(
        "//- gpukiln.toml\nproject.name = 'old'\nbin.app.sources = 'a.c'\n//- a.c\nint main(void) { return 1; }",
    );
    project.gpukiln("build --target host").ok();
    project.edit("gpukiln.toml", "old", "new");
    project.edit("a.c", "1", "2");
    project.gpukiln("build --target host").ok();
    project
        .sh("cd target/gpukiln/host/release/out; ls share; bin/app")
        .exits(2)
        .says(&["new"])
        .never_says(&["old"]);
}

#[test]
fn a_folder_that_gpukiln_did_not_make_stays_however_empty() {
    let project = Project::new(LIBRARY);
    project.sh("mkdir -p out/include").ok();
    project.build("--target host");
    project.gpukiln("clean --out out").ok();
    assert_eq!(project.sh("find out").ok().stdout, "out\nout/include\n");
}

#[test]
fn nothing_but_a_regular_file_is_replaced() {
    let project = Project::new(LIBRARY);
    project.build("--target host");
    for (make, test) in [("mkfifo", "-p"), ("mkdir", "-d"), ("ln -s ../../main.c", "-L")] {
        project.sh(&format!("rm -r out/bin/app; {make} out/bin/app")).ok();
        project.gpukiln("build --target host --out out").exits(1).says(&["not a regular file"]);
        project.sh(&format!("test {test} out/bin/app")).ok();
    }

    project.sh("echo old > kept; ln -s kept compile_commands.json").ok();
    project.gpukiln("export compile-commands --target host --out .").ok();
    project.sh("test -L compile_commands.json; cat kept").ok().says(&["demo.cpp"]);
}

#[test]
fn the_launcher_leaves_an_output_that_is_no_file_to_the_compiler() {
    let project = Project::new("//- a.c\nint a;\n//- objects/kept");
    for output in ["", "''", ".", "objects"] {
        let plain = project.sh(&format!("gcc -c a.c -o {output}"));
        let launched = project.gpukiln(&format!("launch gcc -c a.c -o {output}"));
        assert_eq!((launched.code, launched.text()), (plain.code, plain.text()));
        assert!(project.path("objects/kept").exists());
    }
    project.sh("ln -s /dev/null void").ok();
    project.gpukiln("launch gcc -c a.c -o void -MD -MF void").ok();
    project.sh("test -L void").ok();
}

#[test]
fn a_makefile_cleans_only_the_folders_that_it_made() {
    let project = Project::new(LIBRARY);
    project.write("lib/mine.txt", "");
    project.gpukiln("export make --target host --out .").ok();
    project.sh("make BUILD=.; test -d obj; make BUILD=. clean; test ! -e obj").ok();
    assert!(project.path("lib/mine.txt").exists() && project.path("include/demo.h").exists());
}

#[test]
fn the_tree_follows_modes_and_files_that_become_folders_and_back() {
    let project = Project::new(
        "//- gpukiln.toml
        project = { name = 'demo', default-target = 'host' }
        install = { '.' = ['data/**'] }
        //- data/top
        //- data/share/entry",
    );
    for change in [
        "true",
        "chmod +x top share/entry",
        "chmod -x top",
        "rm top share/entry; mkdir top share/entry; touch top/a share/entry/b",
        "rm -r top share/entry; touch top share/entry",
    ] {
        project.sh(&format!("cd data; {change}")).ok();
        project.build("");
        let listing = |dir| {
            let script = format!(
                "cd {dir}; find top share/entry -printf '%p %y %M\n' | sed 's/......$//' | sort"
            );
            project.sh(&script).ok().stdout
        };
        assert_eq!(listing("out"), listing("data"), "{change}");
    }
}

#[test]
fn what_a_killed_build_left_goes_with_the_next() {
    let project = Project::new(LIBRARY);
    project.build("");
    project.add(
        "//- out/include/.tmp-gpukiln-left/0
        //- out/share/demo/.tmp-gpukiln-record
        //- out/include/.tmp-of-the-user
        //- ../temporary/.tmp-gpukiln-left/file",
    );
    let temporary = project.path("../temporary");
    let project = project.with_env("TMPDIR", temporary);
    project.edit("main.c", "123", "12");
    project.build("");
    let left = project.sh("find out ../temporary -name '.tmp*'").ok();
    assert_eq!(left.stdout, "out/include/.tmp-of-the-user\n");
}
