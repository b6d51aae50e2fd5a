//! The stated limits get a refusal that names them, and the system's own are worked around.

use crate::bad_input::check;
use crate::support::{Output, Project, run};

const PROGRAM: &str = "int main(void) { return 0; }\n";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
fn a_manifest_has_a_size_limit_and_so_have_its_parts() {
    check(&"#".repeat(16 << 20), &["gpukiln.toml is larger than 16 MiB"]);
    check(&format!("[bin.{}]", "a".repeat(201)), &["gpukiln.toml:3:6", "longer than 200 bytes"]);
    let chain = lines(1001, |index| format!("[lib.l{index}]\nuses = 'l{}'", index + 1));
    check(&chain, &["gpukiln.toml:", "more than 1000 libraries"]);
    let doubling = lines(64, |index| format!("v{} = '${{v{index}}}${{v{index}}}'", index + 1));
    check(&format!("[vars]\nv0 = 'xx'\n{doubling}"), &["gpukiln.toml:24:7", "longer than 1 MiB"]);
    let lists = lines(14, |index| format!("for-each.D{index} = [0, 1]"));
    check(&format!("[bin.a]\nsources = 'src/a.c'\n{lists}"), &["from 1 to 10000 combinations"]);
}

#[test]
fn conditions_and_variants_nest_up_to_a_limit() {
    let nested = |open: &str, depth| format!("{}{{}}{}", open.repeat(depth), "}".repeat(depth));
    for keys in [
        format!("when = {}", nested("{ not = ", 62)),
        format!("when = {}", nested("{ not = ", 10_000)),
        format!("variant = {}", nested("{ variant = ", 70)),
        format!("when.{}os = 'linux'", "not.".repeat(10_000)),
        // Neither the brackets nor any one key are too many for the TOML parser.
        format!("when = {}", nested(&format!("{{ {}not = ", "not.".repeat(78)), 78)),
    ] {
        check(&format!("[bin.a]\n{keys}"), &["gpukiln.toml:4:", "nested more than 64 deep"]);
    }

    let project = Project::new("//- a.c");
    let keys = format!("sources = 'a.c'\nwhen = {}", nested("{ not = ", 60));
    project.write("gpukiln.toml", &format!("project.name = 'demo'\n[bin.a]\n{keys}"));
    project.gpukiln("plan --target host").ok().says(&["a.c.o"]);
}

#[test]
fn extends_chains_up_to_a_limit() {
    let project = Project::new(
        "//- gpukiln.toml\nproject.name = 'a'\n//- toolchains/t1.toml\nsource = 'system'",
    );
    for index in 2..=33 {
        project.write(&format!("toolchains/t{index}.toml"), &format!("extends = 't{}'", index - 1));
    }
    project.gpukiln("plan --target t32").ok();
    project.gpukiln("plan --target t33").exits(2).says(&["t2.toml:1:11", "more than 32 recipes"]);
}

#[test]
fn a_matrix_has_a_limit_on_its_cells() {
    let project = Project::new("");
    let list = |keys: String| {
        project.write("gpukiln.toml", &format!("project.name = 'a'\n[matrix]\n{keys}"));
        project.gpukiln("matrix --list")
    };
    let versions = |count| lines(count, |index| format!("'12.{index}',"));
    let sets = |count| format!("targets = 'linux-gcc'\nfeatures = [{}]", "[],".repeat(count));
    assert_eq!(list(sets(10_000)).ok().stdout.lines().count(), 1);
    for keys in [
        sets(10_001),
        format!("targets = 'linux-cuda12'\ncuda = [{0}]\ngcc = [{0}]", versions(5_000)),
    ] {
        list(keys).exits(2).says(&["gpukiln.toml:3:11", "more than 10000 cells"]);
    }
    let name = format!("targets = 'linux-gcc{}'", "+gcc13".repeat(50_000));
    list(name).exits(2).says(&["longer than 200 bytes"]);
}

#[test]
fn link_loops_under_a_pattern_end_and_give_no_file_twice() {
    let project =
        Project::new("//- gpukiln.toml\nproject.name = 'a'\nbin.a.sources = 'src/**/*.c'");
    project.write("src/a.c", PROGRAM);
    project.sh("cd src; ln -s . again; ln -s .. up; ln -s nowhere dead.c; ln -s self self").ok();
    // There are over a billion ways through these.
    let each = "mkdir $a; for b in $(seq 12); do ln -s ../$b $a/$b; done";
    project.sh(&format!("cd src; for a in $(seq 12); do {each}; done")).ok();
    assert_eq!(project.build("--target host"), ["compile:bin.a:a.c.o", "link:bin.a:a"]);
}

#[test]
fn a_cache_of_a_newer_format_is_named_and_left_alone() {
    let project = Project::new("//- gpukiln.toml\nproject.name = 'a'\nbin.a.sources = 'a.c'");
    project.write("a.c", PROGRAM);
    project.gpukiln("build --target host").ok().never_says(&["newer format"]);
    project.sh("rm -r target; mv ../cache/v1 ../cache/v2").ok();
    let listing = || project.sh("cd ../cache/v2; find . -type f | sort | xargs cksum").ok().stdout;
    let before = listing();
    let build = project.gpukiln("build --target host --json").ok();
    let build = build.says(&["cache/v2 is a build cache of a newer format", "upgrade gpukiln"]);
    assert_eq!(build.json()["ran"].as_array().unwrap().len(), 2);
    project.gpukiln("cache gc --max-size 0").ok();
    assert_eq!(listing(), before);
}

#[test]
fn a_link_that_is_too_long_only_for_the_driver_gets_a_response_file() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project.name = "demo"
        bin.a = { sources = "a.c", ldflags = "-Lmany" }
        //- toolchains/tight.toml
        tools = { cc = "./tight-cc", cxx = "c++" }
        //- tight-cc
        #!/bin/sh
        case "$*" in *-Lmany*) echo "cannot execute 'collect2': execv: Argument list too long"; exit 1; esac
        exec cc "$@"
        "#,
    );
    project.write("a.c", PROGRAM);
    project.build("--target tight");
    project.sh("out/bin/a").ok();
}

/// Linux allows a command a quarter of the stack's size, so 256 KiB here.
#[cfg(target_os = "linux")]
mod long_commands {
    use super::*;

    /// In a folder with a comma, at which NVIDIA's tools would split a response file's path.
    fn project(keys: &str) -> Project {
        let project = Project::in_folder("a, b", "");
        project.write("gpukiln.toml", &format!("project.name = 'demo'\n{keys}"));
        project
    }

    fn build(project: &Project, flags: &str) -> Output {
        let script = format!("ulimit -Ss 1024; exec \"$0\" build --out out {flags}");
        run(project.tool("sh", "-c").args([&script, env!("CARGO_BIN_EXE_gpukiln")]))
    }

    fn response_files(project: &Project) -> String {
        project.sh("find target -name '*.rsp'").ok().stdout
    }

    #[test]
    fn archives_and_links_take_response_files() {
        // Each object's path has the target's, the library's and the source's name in it.
        let [target, library, source] = ["t", "l", r#"\"it's\" é"#].map(|it| format!("{it:_<200}"));
        let project = project(&format!(
            "lib.{library} = {{ sources = '*.c', for-each.N = {:?}, output-name = 'many' }}
             bin.app = {{ sources = 'app/main.c', uses = '{library}', link = 'static' }}",
            Vec::from_iter(0..420)
        ));
        project.write(&format!("toolchains/{target}.toml"), "extends = 'host'");
        let function = "#define F(n) f##n\n#define G(n) F(n)\nint G(N)(void) { return N; }\n";
        project.write(&format!("{source}.c"), function);
        project.write("app/main.c", "int f419(void);\nint main(void) { return f419() - 419; }\n");
        build(&project, &format!("--target {target}")).ok();
        let files = response_files(&project);
        assert!(
            files.contains("libmany.a.rsp") && files.contains("libmany.so.0.0.0.rsp"),
            "{files}"
        );
        project.sh("out/bin/app; nm -D out/lib/libmany.so").ok().says(&[" f0\n", " f419\n"]);
    }

    #[test]
    fn a_device_link_takes_a_response_file() {
        // nvlink gets each library by its whole path.
        let folder = vec!["d".repeat(200); 10].join("/");
        let libraries = Vec::from_iter((0..150).map(|index| format!("-le{index}")));
        let project = project(&format!(
            "[bin.app]\nsources = 'a.cu'\nseparable = true\ncudaflags = {:?}",
            [vec![format!("-L{folder}")], libraries].concat()
        ));
        (0..150).for_each(|index| project.write(&format!("{folder}/libe{index}.a"), "!<arch>\n"));
        project.write("a.cu", &format!("__global__ void kernel() {{}}\n{PROGRAM}"));
        build(&project, "--target linux-cuda12 --cuda-archs 80").ok();
        assert!(response_files(&project).contains("sm_80.cubin.rsp"));
        project.sh("out/bin/app").ok();
    }

    #[test]
    fn a_generator_is_not_handed_a_response_file() {
        let words = vec!["w".repeat(1000); 300];
        let command = [vec!["echo".to_owned()], words].concat();
        let project = project(&format!("generate.g = {{ command = {command:?}, stdout = 'x.h' }}"));
        build(&project, "--target host").exits(1).says(&["Argument list too long", "per-input"]);
    }
}

#[test]
fn a_huge_pattern_or_plan_is_refused() {
    check(&format!("[bin.a]\nsources = '{}'", "a*".repeat(100_000)), &["at most 4096 bytes"]);
    let long = Vec::from_iter((0..10_000).map(|index| index.to_string())).join(", ");
    let tables =
        Vec::from_iter((0..30).map(|index| format!("{{ A{index} = [{long}] }}"))).join(", ");
    check(
        &format!("[bin.a]\nsources = 'src/a.c'\nfor-each = [{tables}]"),
        &["gpukiln.toml:", "250000"],
    );
}

/// There are 2^40 ways from the top to the bottom, so whatever follows each of them never ends.
#[test]
fn libraries_that_share_what_they_use_are_each_visited_once() {
    let project = Project::new("//- include/a.h\n//- main.c\nint main(void) { return 0; }");
    let mut manifest =
        "project.name = 'demo'\nbin.app = { sources = 'main.c', uses = 'a0' }\n".to_owned();
    for (layer, side) in (0..40).flat_map(|layer| [(layer, 'a'), (layer, 'b')]) {
        let below =
            if layer < 39 { format!("['a{0}', 'b{0}']", layer + 1) } else { "'threads'".into() };
        manifest += &format!(
            "lib.{side}{layer} = {{ public-include = 'include', public-uses = {below} }}\n"
        );
    }
    project.write("gpukiln.toml", &manifest);
    project.build("--target host");
    assert_eq!(project.read("out/lib/pkgconfig/a0.pc").matches("-pthread").count(), 2);
}
