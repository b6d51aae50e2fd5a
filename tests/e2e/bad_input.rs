//! Mistakes get exit status 2, their place, and a cure.

use crate::support::Project;

const SOURCE: &str = "//- src/a.c\nint main(void) { return 0; }";

/// `tables` follow a `[project]` of two lines.
#[track_caller]
pub fn check(tables: &str, expected: &[&str]) {
    let project = Project::new(SOURCE);
    project.write("gpukiln.toml", &format!("[project]\nname = \"demo\"\n{tables}"));
    project.gpukiln("build --target host").exits(2).says(expected).never_says(&["panicked"]);
}

#[test]
fn a_misspelt_name_gets_its_place_and_the_nearest_right_one() {
    check(
        "[bin.a]\nsourcse = ['src/a.c']",
        &["gpukiln.toml:4:1", "sourcse = ['src/a.c']", "did you mean `sources`?"],
    );
    check("[libs.a]", &["gpukiln.toml:3:2", "did you mean `lib`?"]);
    check("default-target = 'linux-gc'", &["gpukiln.toml:3:18", "did you mean `linux-gcc`?"]);
    check("[bin.a]\nuses = ['opnemp']", &["gpukiln.toml:4:9", "did you mean `openmp`?"]);
    check("[dependencies]\nbost = '1.56'", &["gpukiln.toml:4:1", "did you mean `boost`?"]);
    check(
        "[dependencies]\nboost = { verison = '1' }",
        &["gpukiln.toml:4:11", "did you mean `version`?"],
    );
    check("[features]\ndefault = ['mip']\nmpi = []", &["gpukiln.toml:4:12", "did you mean `mpi`?"]);
    check("[lib.a]\nkind = ['sharde']", &["gpukiln.toml:4:9", "did you mean `shared`?"]);
    check(
        "[bin.a]\nsources = ['scr/*.c']",
        &["gpukiln.toml:4:12", "matches no file", "did you mean `src`?"],
    );
}

#[test]
fn a_mistake_cannot_hide_in_a_variant_that_does_not_hold() {
    let variant = |keys: &str| {
        format!("[features]\nfast = []\n[bin.a]\nsources = 'src/a.c'\n[[bin.a.variant]]\n{keys}")
    };
    check(&variant("when = { feature = 'fats' }"), &["gpukiln.toml:8:20", "did you mean `fast`?"]);
    check(
        &variant("when = { featrue = 'fast' }"),
        &["gpukiln.toml:8:10", "did you mean `feature`?"],
    );
    check(&variant("when = { not = { os = 'mac' } }"), &["did you mean `macos`?"]);
    check(&variant("when = { has = 'cdua' }"), &["did you mean `cuda`?"]);
    check(&variant("when = { gcc = 'new' }"), &["gpukiln.toml:8:16", "not a version requirement"]);
    check(&variant("when = { os = 'macos' }\nuses = ['thread']"), &["did you mean `threads`?"]);
}

#[test]
fn a_wrong_value_is_explained() {
    check("version = ", &["gpukiln.toml:3", "not valid TOML"]);
    check("cuda-archs = ['80', 'ampere']", &["gpukiln.toml:3:21", "not a GPU architecture"]);
    check("[bin.a]\nseparable = 'yes'", &["gpukiln.toml:4:13", "expected `true` or `false`"]);
    check("[bin.a]\nstd = 'c++18'", &["not a standard such as `c++17`"]);
    check(
        "[bin.a]\nsources = 'src/a.c'\ndefines = ['-DX']",
        &["gpukiln.toml:5:12", "without `-D`"],
    );
    check("[bin.a]\nsources = 'src/[a.c'", &["gpukiln.toml:4:11", "is not a pattern"]);
    check("[bin.a]\nsources = 'src'", &["that is a folder"]);
    check("[bin.a]", &["bin.a has no sources"]);
    check(
        "[lib.a]\nuses = ['b']\n[lib.b]\nuses = ['c']\n[lib.c]\nuses = ['b']",
        &["gpukiln.toml:8:9", "cycle: b -> c -> b"],
    );
}

#[test]
fn what_is_mistyped_or_ambiguous_gets_its_cause() {
    check("version = 1.2.3", &["gpukiln.toml:3", "put a version in quotes"]);
    check("description = “demo”", &["gpukiln.toml:3:15", "straight quotes"]);
    check("[bin.a]\nsources = \"src\\a.c\"", &["gpukiln.toml:4", "write paths with `/`"]);
    check("[bin.a]\rsources = 'src/a.c'", &["LF or CRLF"]);
    check("version\u{a0}= '1'", &["gpukiln.toml:3", "no-break space"]);
    check("```", &["gpukiln.toml:3", "Markdown"]);
    check("cuda-archs = 8.10", &["`8.10` is not a GPU architecture"]);
    check("[bin.a]\ncflags = '-DA=1 -DB=2'", &["gpukiln.toml:4:10", r#"`["-DA=1", "-DB=2"]`"#]);
    check("[dependencies]\nopenmp = '4,5'", &["gpukiln.toml:4:10", "names several versions"]);
    check("[bin.a]\nwhen.cuda = ['12.0', '12.9']", &["gpukiln.toml:4:13", "`any`"]);

    let project = Project::new("");
    let utf16: Vec<u8> = "[project]".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, expected) in [
        (&b"[project]\nname = 'caf\xe9'"[..], "gpukiln.toml:2: the text is not UTF-8"),
        // With its mark it is read, and found to lack a name.
        (&[b"\xff\xfe", &utf16[..]].concat(), "`name`"),
        (&utf16, "save the file as UTF-8"),
    ] {
        std::fs::write(project.path("gpukiln.toml"), bytes).unwrap();
        project.gpukiln("build").exits(2).says(&[expected]);
    }
}

#[test]
fn no_name_leads_out_of_the_build_and_install_folders() {
    let project = Project::new(SOURCE);
    // From any folder of the build, the first leads to the file system's root and on from there.
    let outside = project.scratch.path().join("outside");
    let ways =
        [format!("{}{}", "../".repeat(32), outside.display()), outside.display().to_string()];
    let (name, path) = ("cannot be a name", "leads out of");
    for (keys, expected) in [
        ("project.name = '%'", name),
        ("project.version = '1/%'", name),
        ("project.default-target = '%'", "unknown target"),
        ("features.'%' = []", name),
        ("dependencies.'%'.conda = 'zlib'", name),
        ("cmake.'%' = {}", name),
        ("lib.'%'.sources = 'src/a.c'", name),
        ("bin.'%'.sources = 'src/a.c'", name),
        ("test.'%'.sources = 'src/a.c'", name),
        ("device.'%'.sources = 'src/a.c'", name),
        ("bin.a = { sources = 'src/a.c', output-name = '%' }", name),
        ("vars.v = '%'\nbin.a = { sources = 'src/a.c', output-name = '${v}' }", name),
        ("lib.a = { sources = 'src/a.c', soversion = '%' }", name),
        ("check.'%'.header = 'stdio.h'", "not a C identifier"),
        ("check.A = { header = 'stdio.h', config-header = '%' }", path),
        ("template.'%'.input = 'src/a.c'", name),
        ("template.t = { input = 'src/a.c', output = '%' }", path),
        ("template.t = { input = 'src/a.c', output = 'a/../../x' }", path),
        ("generate.'%' = { command = 'true', stdout = 'x' }", name),
        ("generate.g = { command = 'true', stdout = '%' }", path),
        ("generate.g = { command = 'true', outputs = '%' }", path),
        ("install.'%' = 'src/a.c'", path),
        ("matrix.profiles = '%'", "unknown profile"),
        ("profile.'%' = {}", name),
    ] {
        for way in &ways {
            let about = if keys.starts_with("project.name") { "" } else { "project.name = 'a'\n" };
            project.write("gpukiln.toml", &format!("{about}{}", keys.replace('%', way)));
            project.gpukiln("build --target host").exits(2).says(&["gpukiln.toml:", expected]);
        }
    }
    project.write("src/...c", "int main(void) { return 0; }");
    project.write(
        "gpukiln.toml",
        "project.name = 'a'\nbin.a = { sources = 'src/...c', per-source = true }",
    );
    project.gpukiln("build --target host").exits(2).says(&["would make a program `..`"]);

    project.write("toolchains/...toml", "extends = 'host'");
    project.write("gpukiln.toml", "project.name = 'a'\nmatrix.targets = '..'");
    for line in ["matrix", "build --target .."] {
        project.gpukiln(line).exits(2).says(&["unknown target `..`"]);
    }

    for (keys, expected) in [
        ("parts.'%' = {}", name),
        ("parts.compiler.aliases.'%' = 'ar'", name),
        ("parts.compiler.edits = [{ files = '%', remove = '.' }]", path),
    ] {
        for way in &ways {
            project.write("recipes/compilers.toml", &keys.replace('%', way));
            let setup = project.gpukiln("setup --target linux-gcc");
            setup.exits(2).says(&["compilers.toml:", expected]);
        }
    }
    assert!(!outside.exists());
}

#[test]
fn files_from_above_the_project_are_built_and_installed_below_it() {
    let project = Project::new(
        "
        //- gpukiln.toml
        project.name = 'demo'
        install.share = '../above/*.c'
        [lib.a]
        sources = '../above/a.c'
        public-headers = '../above/a.h'
        public-include = '../above/include'
        kernels = '../above/k.cl'
        check-kernels = false
        for-each.PATH = '../../../../../../../../x'
        //- ../above/a.c
        int a;
        //- ../above/a.h
        //- ../above/k.cl
        //- ../above/include/b.h
        ",
    );
    let others = "find .. -type f | grep -Ev '^../(cache|project/(out|target/gpukiln))/' | sort";
    let before = project.sh(others).ok().stdout;
    project.build("--target host");
    assert_eq!(project.sh(others).ok().stdout, before);
    project.sh("cd out; ls include/a.h include/b.h share/a.c").ok();
}

#[test]
fn a_wrong_call_or_recipe_is_explained() {
    let project = Project::new(SOURCE);
    project.gpukiln("build").exits(2).says(&["there is no gpukiln.toml"]);
    project.write("gpukiln.toml", "project.name = 'demo'\nfeatures.openmp = []");
    project.gpukiln("build --target linux-cuda21").exits(2).says(&["did you mean `linux-cuda12`?"]);
    project.gpukiln("build --features opnemp").exits(2).says(&["did you mean `openmp`?"]);
    project.gpukiln("build --profile relase").exits(2).says(&["did you mean `release`?"]);
    project.gpukiln("build -j 0").exits(2);
    assert!(
        project.gpukiln("build --json --target x").exits(2).json()["error"]["message"].is_string()
    );

    let recipe = |text: &str, expected: &[&str]| {
        project.write("toolchains/mine.toml", text);
        project.gpukiln("plan --target mine").exits(2).says(expected);
    };
    recipe(
        "extends = 'linux-gcc'\nglibs = '2.17'",
        &["toolchains/mine.toml:2:1", "did you mean `glibc`?"],
    );
    recipe(
        "extends = 'linux-clnag'",
        &["toolchains/mine.toml:1:11", "did you mean `linux-clang`?"],
    );
    recipe("extends = 'mine'", &["`extends` does not end: mine -> mine"]);
    recipe("on.macos.extends = 'host'", &["toolchains/mine.toml:1:20", "move it to the top"]);
    recipe("triple = 'x86_64-pc-windows-msvc'", &["toolchains/mine.toml:1:10", "cannot build for"]);
    recipe("source = 'managed'", &["does not say what to install"]);
}

#[test]
fn a_compilers_error_is_shown_once_and_whole() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        project = { name = "demo", cuda-archs = ["80", "86", "90"] }
        lib.gpu = { sources = ["bad.cu"], when = { has = "cuda" } }
        lib.cpu = { sources = ["*.c"], when = { not = { has = "cuda" } } }
        //- bad.cu
        __global__ void kernel() { nonsense(); }
        "#,
    );
    let log = project.gpukiln("build").exits(1).stderr;
    assert_eq!(log.matches("identifier \"nonsense\" is undefined").count(), 1, "{log}");

    for name in ["a", "b"] {
        project.write(
            &format!("{name}.c"),
            &(0..300)
                .map(|index| format!("int {name}{index} = no_{name}{index};\n"))
                .collect::<String>(),
        );
    }
    let log = project.gpukiln("build --target linux-gcc -j 2").exits(1).stderr;
    let mut files: Vec<&str> =
        log.lines().filter(|line| line.contains(": error: ")).map(|line| &line[..3]).collect();
    assert!(files.len().is_multiple_of(300) && !files.is_empty(), "{log}");
    files.dedup();
    assert!(files.len() <= 2, "the errors are interleaved:\n{log}");
}

#[test]
fn a_source_whose_name_is_no_text_is_named_and_not_left_out() {
    let project = Project::new(SOURCE);
    project.write("gpukiln.toml", "project.name = 'demo'\nbin.a.sources = 'src/*.c'");
    project.sh(r#"touch "$(printf 'src/caf\351.txt')""#).ok();
    project.build("--target host");
    project.sh(r#"touch "$(printf 'src/caf\351.c')""#).ok();
    project.gpukiln("build --target host").exits(2).says(&["src/caf", "UTF-8"]);
}
