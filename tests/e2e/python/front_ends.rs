//! pip, uv and build under `exec`. Each makes new temporary folders for every build.

use super::{KERNEL, MODULE, bare_environment, checkouts};
use crate::support::{Project, strings};

#[track_caller]
fn steps_that_ran(project: &Project, folder: &str, command: &str) -> Vec<String> {
    let script = format!("cd {folder}; $GPUKILN exec --json --cuda-archs 86 -- {command}");
    let report = project.sh(&script).ok().json();
    assert!(!strings(&report["ran"]).is_empty() || !strings(&report["cached"]).is_empty());
    strings(&report["ran"])
}

#[test]
fn a_second_checkout_compiles_nothing_and_its_module_imports_after_the_machines_libstdcxx() {
    let project = checkouts(&["one", "the-other"], &[MODULE, KERNEL]);
    for folder in ["one", "the-other"] {
        bare_environment(&project, &format!("{folder}/.venv"));
    }
    for command in [
        "$TOOLS/bin/pip --python .venv install .",
        "$TOOLS/bin/uv pip install -e .",
        "$TOOLS/bin/uv build",
    ] {
        steps_that_ran(&project, "one", command);
        assert_eq!(steps_that_ran(&project, "the-other", command), [""; 0], "{command}");
        let import = "import ctypes; ctypes.CDLL('libstdc++.so.6'); import demo; demo.runtime()";
        project
            .sh(&format!("the-other/.venv/bin/python -c \"{import}\""))
            .ok()
            .says(&["CUDA 12090"]);
    }
}

/// nanobind's sources are compiled so, from pip's temporary environment.
#[test]
fn a_source_in_a_passing_environment_is_cached_and_its_edit_is_seen() {
    let fixture = r#"
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 3.18)
        project(demo C)
        add_executable(demo ${PACKAGES}/lent/main.c)
    "#;
    let project = checkouts(&["source"], &[fixture]);
    let build = |environment: &str, number: i32| {
        let packages = format!("{environment}/lib/python3.12/site-packages");
        project.write(
            &format!("{packages}/lent/main.c"),
            "#include \"n.h\"\nint main(void) { return N + !*__FILE__; }",
        );
        project.write(&format!("{packages}/lent/n.h"), &format!("#define N {number}"));
        let configure = format!(
            "cmake -B ../{environment}-build -DPACKAGES={}",
            project.path(&packages).display()
        );
        let script =
            format!("--with cmake -- sh -c '{configure} && cmake --build ../{environment}-build'");
        let report = project.sh(&format!("cd source; $GPUKILN exec --json {script}")).ok().json();
        project.sh(&format!("grep {environment}/lib {environment}-build/demo")).exits(1);
        project.sh(&format!("{environment}-build/demo")).exits(number);
        strings(&report["ran"]).len()
    };
    assert_eq!([build("first", 3), build("second", 3), build("third", 4)], [1, 0, 1]);
}

#[test]
fn a_way_out_of_a_project_or_an_environment_is_followed_from_each_ones_own_place() {
    let source = "//- setup.py\n//- m.c\n#include <n.h>\nint main(void) { return N; }";
    let project = checkouts(&["repo/a", "repo/sub/b", "apart"], &[source]);
    project.write("repo/.git/HEAD", "");
    let run = |folder: &str, flags: &str| {
        project.sh(&format!("cd {folder}; $GPUKILN exec -- cc {flags} m.c; ./a.out"))
    };
    for (folder, number) in [("repo/a", 3), ("repo/sub/b", 4)] {
        project.write(&format!("{folder}/../include/n.h"), &format!("#define N {number}"));
        run(folder, "-isystem ../include").exits(number);
    }
    for number in [5, 6] {
        let packages = format!("e{number}/v/lib/python3.12/site-packages");
        project.write(&format!("{packages}/n.h"), "#include \"../../../../beside.h\"");
        project.write(&format!("e{number}/beside.h"), &format!("#define N {number}"));
        run("apart", &format!("-isystem {}", project.path(&packages).display())).exits(number);
    }
}
