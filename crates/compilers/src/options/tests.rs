//! The tables, held to examples and to GCC itself. `tests/e2e/nvcc_help.rs` holds one to nvcc's help.

use std::fs;
use std::process::Command;

use super::*;

/// One `program role name value` for each option that is not merely handed on.
fn describe(driver: Program, text: &str, cwd: &Utf8Path) -> String {
    let words = shlex::split(text).unwrap();
    let line = Line::parse(driver, words.iter().map(String::as_str), cwd);
    let args = line.all().filter(|arg| !matches!(arg.role, Role::PassOn(_)));
    let args =
        args.map(|arg| format!("{:?} {:?} {} {}", arg.program, arg.role, arg.name, arg.value));
    args.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect::<Vec<_>>()
        .join("; ")
}

#[track_caller]
fn check(driver: Program, spellings: &[&str], expected: &str) {
    for text in spellings {
        assert_eq!(describe(driver, text, "/".as_ref()), expected, "{text}");
    }
}

#[test]
fn every_spelling_of_a_gcc_option_is_the_same_option() {
    for (spellings, expected) in [
        (
            &["-Ix", "-I x", "--include-directory=x", "--include-directory x"][..],
            "Gcc IncludeDir -I x",
        ),
        (&["-ox", "-o x", "--output=x", "--output x"], "Gcc Output -o x"),
        (&["-MFx", "-MF x"], "Gcc Depfile -MF x"),
        (&["-include x", "-includex", "--include=x"], "Gcc ForcedInclude -include x"),
        (&["-include-pch x"], "Gcc OtherFiles -include-pch x"),
        (&["-Wp,-MD,x", "-Xpreprocessor -MD -Xpreprocessor x"], "Preprocessor Depfile -MD x"),
        (&["-Wl,-L,x", "-Wl,-L -Wl,x", "-Xlinker --library-path=x"], "Linker LibraryDir -L x"),
        (&["-Wl,-Map=x", "-Xlinker -Map -Xlinker x"], "Linker OtherFiles -Map x"),
        (&["-Wa,-adhln=x", "-Xassembler -adhln=x"], "Assembler OtherFiles -a dhln=x"),
        (&["-fPIC", "-fno-rtti", "-fvisibility=hidden"], "Gcc Plain"),
        (&["-fnew-in-2040", "-fvisibility", "--frobnicate", "-gnew"], "Gcc Unknown"),
        (&["-mllvm -x", "-mllvm=-x"], "Gcc OtherFiles -mllvm -x"),
        (&["-o", "-I"], "Gcc Erratic"),
    ] {
        check(Program::Gcc, spellings, expected);
    }
}

#[test]
fn every_spelling_of_an_nvcc_option_is_the_same_option() {
    for (spellings, expected) in [
        (&["-Dx", "-D x", "-D=x", "--define-macro x", "--define-macro=x"][..], "Nvcc Macro -D x"),
        (&["-MF x", "-MF=x", "--dependency-output x"], "Nvcc Depfile -MF x"),
        (&["-lineinfo", "--generate-line-info"], "Nvcc RecordsFolder -lineinfo"),
        (
            &["-Xcompiler -isystem,x", "--compiler-options='-isystem x'"],
            "Gcc IncludeDir -isystem x",
        ),
        (
            &[r"-Xcompiler '-Wl\,-lx'", "-Xcompiler '\"-Wl,-lx\"'", "-Xlinker -lx"],
            "Linker Library -l x",
        ),
        (&["-Xptxas -v", "--ptxas-options=--verbose"], "Ptxas Plain -v"),
        (&["-ofile", "-fPIC", "-tomorrow"], "Nvcc Unknown"),
        (&["-forward-unknown-opts -fPIC"], "Nvcc Plain -forward-unknown-opts; Gcc Plain"),
    ] {
        check(Program::Nvcc, spellings, expected);
    }
}

#[test]
fn response_files_nest_and_each_tool_has_its_own_quoting() {
    let dir = tempfile::tempdir().unwrap();
    let dir = Utf8Path::from_path(dir.path()).unwrap();
    for (name, text) in [("outer", "@inner\n"), ("inner", "'-DA=a b'"), ("loop", "@loop")] {
        fs::write(dir.join(name), text).unwrap();
    }
    fs::write(dir.join("nv"), "\"-DA=a b\" -Xcompiler @inner").unwrap();
    assert_eq!(describe(Program::Gcc, "@outer", dir), "Gcc Macro -D A=a b");
    assert_eq!(describe(Program::Gcc, "@loop", dir), "Gcc ResponseFile @ loop");
    assert_eq!(describe(Program::Gcc, "@absent", dir), "Gcc ResponseFile @ absent");
    assert_eq!(describe(Program::Nvcc, "-optf nv", dir), "Nvcc Macro -D A=a b; Gcc Macro -D A=a b");
    assert_eq!(describe(Program::Nvcc, "-optf inner", dir), "Nvcc Operand '-DA=a; Nvcc Operand b'");
}

/// The compiler is the judge: the words that we find define what the file itself defines.
#[test]
fn a_response_file_is_cut_where_gcc_cuts_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let macros = |args: &[String]| {
        let output = Command::new("cc").args(["-E", "-dM", "-xc", "/dev/null"]).args(args).output();
        let text = String::from_utf8(output.unwrap().stdout).unwrap();
        Vec::from_iter(text.lines().filter(|line| line.starts_with("#define V")).map(String::from))
    };
    for text in [r#"'-DV="a\\tb"'"#, r#"-DV=a\ b "-DVV='c d'""#, "-DV=a'b c'd\r\n\t-DVV=\\\"x\\\""]
    {
        fs::write(&file, text).unwrap();
        let expected = macros(&[format!("@{}", file.path().display())]);
        assert!(!expected.is_empty());
        assert_eq!(macros(&quoting::gcc_words(text)), expected, "{text}");
    }
}
