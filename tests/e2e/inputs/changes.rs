//! After each kind of change, an incremental build and one from the cache equal a clean one.

use std::fs;

use crate::staleness::{Tree, assert_same};
use crate::support::{Project, Road};

/// `keys` are those of a program made of `main.c`. `state` is a script that sets the project up for
/// the value `$N`, which the program must then return.
#[track_caller]
fn check(keys: &str, state: &str, is_known_by_asking: bool) {
    for road in Road::BOTH {
        let manifest = "project = { name = 'demo', default-target = 'linux-gcc' }\n[bin.app]";
        let project = Project::new("//- main.c\nint main(void) { return VALUE; }").on(road);
        project.write("gpukiln.toml", &format!("{manifest}\nsources = 'main.c'\n{keys}\n"));
        let build = |flags: &str, value| {
            let ran = project.build(flags);
            assert_eq!(project.sh("out/bin/app").code, Some(value), "{road:?} {flags}");
            ran
        };
        let from_scratch = |flags| {
            fs::remove_dir_all(project.path("target")).unwrap();
            (build(flags, 2), Tree::read(&project.path("out")))
        };
        for value in [1, 2] {
            project.sh(&format!("N={value}\n{LIBRARY}\n{state}")).ok();
            build("", value);
        }
        let is_known = road == Road::Watched || is_known_by_asking;
        assert_eq!(build("", 2).is_empty(), is_known, "{road:?}: a second build");
        let incremental = Tree::read(&project.path("out"));
        let ((ran, cached), (_, clean)) = (from_scratch(""), from_scratch("--no-cache"));
        assert!(!is_known || ran.iter().all(|id| id.starts_with("cmake:")), "{road:?} ran {ran:?}");
        assert_same(&incremental, &clean, "incremental");
        assert_same(&cached, &clean, "cached");
    }
}

/// `library FILE [FLAGS]` makes an archive whose `value()` returns `$N`.
const LIBRARY: &str = r#"library() {
    mkdir -p $(dirname $1); rm -f $1
    echo "int value(void) { return $N; }" | cc -fPIC -xc -c - -o $1.o; ar rcs$2 $1 $1.o
}"#;
const CALLS: &str = "defines = ['VALUE=({ int value(void); value(); })']";

#[test]
fn a_file_that_the_assembler_reads() {
    let source = r#"echo '__asm__(".data; blob: .incbin \"blob\"; .text"); extern char blob[];
        int main(void) { return *blob - 48; }' > main.c"#;
    check("", &format!("{source}; echo $N > blob"), false);
}

#[test]
fn a_precompiled_header() {
    let compiler = "$($GPUKILN setup --json | sed -n 's/.*\"cc\": \"\\(.*\\)\".*/\\1/p')";
    let state = format!(
        "echo \"#define VALUE $N\" > pch.h; {compiler} -O3 -DNDEBUG -fPIC -xc-header pch.h; : > pch.h"
    );
    check("cflags = ['-include', 'pch.h']", &state, false);
}

#[test]
fn a_response_file_that_another_names() {
    check("cflags = ['@outer']", "echo @inner > outer; echo -DVALUE=$N > inner", true);
}

#[test]
fn a_specs_file() {
    check("cflags = ['-specs=my.specs']", r#"printf '*cpp:\n+ -DVALUE=%s\n' $N > my.specs"#, false);
}

#[test]
fn a_system_header_that_the_depfile_leaves_out() {
    let state = "mkdir -p sys; echo \"#define VALUE $N\" > sys/v.h";
    check("cflags = ['-MMD', '-isystem', 'sys', '-include', 'v.h']", state, true);
}

#[test]
fn a_header_in_a_folder_that_is_named_like_one_of_the_c_library() {
    for folder in ["gconv", "glibc-hwcaps"] {
        let state = format!("mkdir -p {folder}; echo \"#define VALUE $N\" > {folder}/v.h");
        check(&format!("cflags = ['-include', '{folder}/v.h']"), &state, true);
    }
}

#[test]
fn a_link_to_a_folder_or_to_a_header() {
    let versions = "mkdir -p ../$N sys; echo \"#define VALUE $N\" > ../$N/v.h";
    let keys = "cflags = ['-isystem', '${project.dir}/sys', '-include', 'v.h']";
    check(keys, &format!("{versions}; rm -r sys; ln -s ../$N sys"), true);
    check(keys, &format!("{versions}; ln -sf ../../$N/v.h sys"), true);
}

#[test]
fn a_header_in_a_folder_that_the_preprocessor_is_given() {
    let state = "mkdir -p second; echo '#define VALUE 1' > second/v.h
                 [ $N = 1 ] || { mkdir first; echo '#define VALUE 2' > first/v.h; }";
    check("cflags = ['-Wp,-Ifirst,-Isecond', '--include=v.h']", state, true);
}

#[test]
fn a_library_however_it_is_named() {
    for flags in
        ["'-Lext', '-l:libx.a'", "'-Wl,-L,ext,--whole-archive,--library=x,--no-whole-archive'"]
    {
        check(&format!("{CALLS}\nldflags = [{flags}]"), "library ext/libx.a", true);
    }
}

#[test]
fn a_library_that_comes_to_outrank_another() {
    let keys = format!("{CALLS}\nldflags = ['-Wl,-Lnew,-Lold,-l:x.a']");
    check(&keys, "if [ $N = 1 ]; then library old/x.a; else library new/x.a; fi", true);
}

#[test]
fn a_library_that_a_linker_script_names() {
    let state = "library ext/real.a; echo 'INPUT(ext/real.a)' > libx.so";
    check(&format!("{CALLS}\nldflags = ['-L.', '-lx']"), state, true);
}

#[test]
fn a_member_of_a_thin_archive() {
    let state = "[ $N = 2 ] || library ext/libx.a T
                 echo \"int value(void) { return $N; }\" | cc -fPIC -xc -c - -o ext/libx.a.o";
    check(&format!("{CALLS}\nldflags = ['-Lext', '-lx']"), state, false);
}

#[test]
fn a_script_that_a_linker_script_includes() {
    let state = "echo 'INCLUDE inner.ld' > outer.ld
                 echo \"SECTIONS { .x : { number = .; LONG($N) } } INSERT AFTER .data;\" > inner.ld";
    check(
        "defines = ['VALUE=({ extern int number; number; })']\nldflags = ['-Touter.ld']",
        state,
        true,
    );
}

const GENERATED: &str = "cflags = ['-include', 'v.h']
    [generate.v]\ncommand = ['sh', 'make.sh']\nstdout = 'v.h'";

#[test]
fn what_a_generator_reads_and_does_not_declare() {
    check(GENERATED, "echo 'echo \"#define VALUE $(cat n)\"' > make.sh; echo $N > n", false);
}

#[test]
fn a_folder_that_a_generator_lists() {
    let state =
        "echo 'echo \"#define VALUE $(ls data | wc -l)\"' > make.sh; mkdir -p data; : > data/$N";
    check(GENERATED, state, false);
}

#[test]
fn a_folder_that_a_generator_enters_through_a_link() {
    let state = "echo 'cd -P now; echo \"#define VALUE $(cat n)\"' > make.sh
                 mkdir $N; echo $N > $N/n; ln -sfn $N now";
    check(GENERATED, state, false);
}

#[test]
fn a_file_that_a_generator_only_tests_or_measures() {
    let script = |value| format!("echo 'echo \"#define VALUE $({value})\"' > make.sh");
    check(
        GENERATED,
        &format!("{}; [ $N = 1 ] || : > mark", script("[ -e mark ] && echo 2 || echo 1")),
        false,
    );
    check(GENERATED, &format!("{}; printf x >> sized", script("stat -c %s sized")), false);
}

#[test]
fn the_order_of_a_generators_outputs() {
    let project = Project::new(
        "//- gpukiln.toml
         project = { name = 'demo', default-target = 'host' }
         generate.v = { command = ['sh', 'make.sh', '${gen}'], outputs = ['a.h', 'b.h'] }
         //- make.sh
         echo a > $1/a.h; echo b > $1/b.h",
    );
    project.build("");
    project.edit("gpukiln.toml", "'a.h', 'b.h'", "'b.h', 'a.h'");
    project.build("");
    assert_eq!(project.read("target/gpukiln/host/release/work/gen/a.h"), "a\n");
}

#[test]
fn an_output_that_passes_to_another_generator_stays() {
    let generator = |name, outputs| {
        format!(
            "generate.{name} = {{ command = ['touch', '${{outputs}}'], outputs = [{outputs}] }}\n"
        )
    };
    let project = Project::new("");
    for (first, second) in [("'a.h'", "'b.h', 'moved.h'"), ("'a.h', 'moved.h'", "'b.h'")] {
        let about = "project = { name = 'demo', default-target = 'host' }\n";
        project.write(
            "gpukiln.toml",
            &[about, &generator("a", first), &generator("b", second)].concat(),
        );
        project.build("-j1");
        assert!(project.path("target/gpukiln/host/release/work/gen/moved.h").exists());
    }
}

const PART: &str = "defines = ['VALUE=({ int value(void); value(); })']
    uses = ['part']\n[cmake.part]\ndir = 'part'\nlibs = ['x']";

fn part(commands: &str, source: &str) -> String {
    format!(
        "mkdir -p part; echo '{source}' > part/x.c
         printf '%s\\n' 'cmake_minimum_required(VERSION 3.20)' 'project(x C)' 'add_library(x x.c)' \
         '{commands}' > part/CMakeLists.txt"
    )
}

#[test]
fn what_a_cmake_part_reads_outside_its_folder_while_it_is_configured() {
    let commands = "file(STRINGS ../n n)\ntarget_compile_definitions(x PRIVATE N=${n})";
    check(
        PART,
        &format!("{}; echo $N > n", part(commands, "int value(void) { return N; }")),
        false,
    );
}

#[test]
fn a_header_that_appears_outside_a_cmake_part() {
    let commands = "target_include_directories(x PRIVATE ../first ../second)";
    let headers = "mkdir -p first second; [ $N = 1 ] && dir=second || dir=first
                   echo \"#define N $N\" > $dir/n.h";
    let source = "#include <n.h>\nint value(void) { return N; }";
    check(PART, &format!("{}; {headers}", part(commands, source)), false);
}

#[test]
fn a_cmake_part_is_up_to_date_where_target_is_a_link() {
    let project = Project::new(
        "//- gpukiln.toml
         project = { name = 'demo', default-target = 'linux-gcc' }
         cmake.part.dir = 'part'",
    );
    let part = part("", "int value(void) { return 1; }");
    project.sh(&format!("mkdir ../elsewhere; ln -s ../elsewhere target; {part}")).ok();
    assert_eq!(project.build(""), ["cmake:part"]);
    project.gpukiln("build -v --out out").ok().says(&["up to date"]);
}

#[test]
fn a_macos_link_with_an_archive_is_known_by_asking() {
    let project = Project::new(
        "//- gpukiln.toml
         project = { name = 'demo', default-target = 'mac-clang' }
         lib.x = { kind = 'static', sources = 'x.c' }
         bin.app = { sources = 'main.c', uses = 'x' }
         //- x.c
         int value(void) { return 1; }
         //- main.c
         int value(void); int main(void) { return value(); }",
    )
    .on(Road::Asked);
    project.build("");
    assert_eq!(project.build(""), [""; 0]);
}

#[test]
fn files_beside_an_output_come_back_with_it() {
    let project = Project::new(
        "//- gpukiln.toml
         project = { name = 'demo', default-target = 'linux-gcc' }
         [bin.app]
         sources = 'main.c'
         cflags = ['--coverage', '-g', '-gsplit-dwarf', '-Wa,-al=main.lst']
         ldflags = ['--coverage', '-Wl,-Map=app.map']
         //- main.c
         int main(void) { return 0; }",
    );
    let list = "cksum main.lst app.map $(find target -name '*.gcno' -o -name '*.dwo' | sort)";
    project.build("");
    let made = project.sh(list).ok().says(&[".gcno", ".dwo"]).stdout;
    for loss in ["rm app.map", "rm -r target main.lst"] {
        project.sh(loss).ok();
        // The assembler and the linker look at whether their file is there.
        project.build("");
        assert_eq!(project.sh(list).ok().stdout.lines().count(), 4, "{loss}");
    }
    project.sh("rm -r target main.lst app.map").ok();
    assert_eq!(project.build(""), [""; 0]);
    assert_eq!(project.sh(list).ok().stdout, made);
}

#[test]
fn a_file_that_a_generator_writes_only_once_is_never_put_back_over_the_users() {
    let project = Project::new(
        "//- gpukiln.toml
         project = { name = 'demo', default-target = 'host' }
         generate.v = { command = ['sh', 'make.sh'], stdout = 'v.h' }
         //- make.sh
         [ -e settings ] || echo default > settings",
    );
    project.build("");
    project.write("settings", "mine");
    project.build("");
    project.sh("rm -r target").ok();
    project.build("");
    assert_eq!(project.read("settings"), "mine");
}

#[test]
fn doctor_and_verbose_say_which_road_is_in_force_and_why_a_step_runs() {
    let fixture = "//- gpukiln.toml
        project = { name = 'demo', default-target = 'host' }
        bin.app = { sources = 'main.c', cflags = ['-fanalyzer'] }
        //- main.c
        int main(void) { return 0; }";
    Project::new(fixture).gpukiln("doctor").says(&["watched: gpukiln sees"]);
    let project = Project::new(fixture).on(Road::Asked);
    project.gpukiln("doctor").says(&["asked of the tools", "GPUKILN_NO_WATCH is set"]);
    project.build("");
    project.gpukiln("build -v").ok().says(&["`-fanalyzer` is an unknown option"]);
}
