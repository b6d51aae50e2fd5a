//! Each line of `tests/compiler-calls` runs three times in the same folder, restored in between: with
//! the plain compiler, as a miss, and as a hit. All three must leave the same.
//!
//! A line is a word and a shell command, in which `$CC` is the compiler and `$WRAPPED` a script around
//! it. The word says where the third run must be a hit: `cached` on both roads, `watched` only where
//! steps are watched, and `alone` nowhere.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection, ObjectSymbol};
use regex::Regex;
use walkdir::WalkDir;

use super::{counts, tool};
use crate::support::{GPUKILN, Project, Road, run};

const SOURCES: &str = r#"
    //- ../template/a.c
    #include "inc/a.h"
    int a(int x) { return x * A; }
    //- ../template/inc/a.h
    #define A 3
    //- ../template/inc/forced.h
    #define FORCED 1
    //- ../template/io.c
    #include <assert.h>
    #include <stdio.h>
    int main(int count, char **words) { assert(count); return puts(*words); }
    //- ../template/b.cpp
    #include <utility>
    namespace { template <class T> T twice(T x) { return std::move(x) * 2; } }
    int b(int x) { return twice(x); }
    //- ../template/odd.c
    #include "inc/odd $name#.h"
    //- ../template/inc/odd $name#.h
    int odd;
    //- ../template/system.c
    #include <s.h>
    //- ../template/sys/s.h
    int from_the_system;
    //- ../template/text.c
    const void *text = (const void *)TEXT;
    //- ../template/source.txt
    int in_a_text_file;
    //- ../template/date.c
    const char date[] = __DATE__;
    //- ../template/time.c
    const char now[] = __TIME__;
    //- ../template/warning.c
    #warning mind the gap
    int f(void) { int idle; return 0; }
    //- ../template/error.c
    #include "inc/a.h"
    int f(void) { return unknown; }
    //- ../template/blob.c
    __asm__(".data\n.incbin \"source.txt\"\n.text");
    //- ../template/code.S
    #include "inc/a.h"
    .long WORD + A
    //- ../template/plain.s
    .long 1
    //- ../template/including.s
    .include "plain.s"
    //- ../template/kernel.cl
    kernel void k(global int *a) { *a = 1; }
    //- ../template/flags.rsp
    -O1 '-DTEXT="a\\tb c"'
    //- ../template/outer.rsp
    @flags.rsp -MD -c text.c -o "out/from file.o"
    //- ../template/host.rsp
    -fno-omit-frame-pointer -DHOST=1
    //- ../template/includes.rsp
    -I"inc" -isystem sys
    //- ../template/ignored.txt
    fun:a
    //- ../template/extra.specs
    *cpp:
    + -DTEXT=9
    //- ../template/tools/as
    #!/bin/sh
    exec /usr/bin/as "$@"
    //- ../template/out/kept
    //- ../template/k.cu
    #include "inc/a.h"
    #include "inc/odd $name#.h"
    #ifdef __CUDA_ARCH__
    #include "inc/forced.h"
    #endif
    __global__ void kernel(float *p) { *p = *p * A; }
    void launch(float *p) { kernel<<<1, 32>>>(p); }
    //- ../template/warning.cu
    #warning in every pass
    __global__ void kernel() { int idle; }
    int compare(int a, unsigned b) { return a < b; }
    //- ../template/error.cu
    __global__ void kernel() { unknown(); }
"#;

/// What a command left.
#[derive(Debug, PartialEq)]
struct Remains {
    said: (Option<i32>, String, String),
    /// Each entry's mode and content.
    files: BTreeMap<PathBuf, (u32, String)>,
}

struct Trial {
    project: Project,
    compiler: String,
    /// Lists the device code in a file.
    cuobjdump: Option<String>,
}

impl Trial {
    fn new(compiler: &str) -> Self {
        let project = Project::new(SOURCES);
        let wrapper = format!("#!/bin/sh\nexec {compiler} $EXTRA \"$@\"\n");
        project.write("../wrapped-cc", &wrapper);
        fs::write(project.path("../template/latin.c"), b"#warning caf\xe9\n").unwrap();
        project.sh("ln -s sys ../template/linked").ok();
        let is_nvcc = compiler.contains("/nvcc");
        let cuobjdump =
            is_nvcc.then(|| tool("linux-cuda12", "nvcc").replace("/nvcc", "/cuobjdump"));
        Self { project, compiler: compiler.to_owned(), cuobjdump }
    }

    fn run(&self, script: &str, launcher: &str, road: Road) -> Remains {
        let (project, root) = (&self.project, &self.project.root);
        fs::remove_dir_all(root).unwrap();
        run(std::process::Command::new("cp")
            .arg("-a")
            .arg(root.with_file_name("template"))
            .arg(root))
        .ok();
        let mut shell = project.tool("sh", "-c");
        shell.arg(script).envs(road.variable());
        shell.env("CC", format!("{launcher} {}", self.compiler));
        shell.env("WRAPPED", format!("{launcher} {}", root.with_file_name("wrapped-cc").display()));
        let output = run(&mut shell);
        let describe = |entry: walkdir::DirEntry| {
            let mode = entry.path().symlink_metadata().unwrap().permissions().mode();
            let content = entry.file_type().is_file().then(|| self.content(entry.path()));
            (entry.path().strip_prefix(root).unwrap().into(), (mode, content.unwrap_or_default()))
        };
        let files = WalkDir::new(root).into_iter().map(|entry| describe(entry.unwrap())).collect();
        Remains { said: (output.code, output.stdout, output.stderr), files }
    }

    /// nvcc puts its process id into what it makes, so that is compared by its code and symbols.
    fn content(&self, path: &Path) -> String {
        let bytes = fs::read(path).unwrap();
        let extension = path.extension().unwrap_or_default().to_str().unwrap();
        let Some(cuobjdump) = self.cuobjdump.as_ref().filter(|_| extension != "d") else {
            let text = (extension == "d").then(|| String::from_utf8_lossy(&bytes).into_owned());
            return text.unwrap_or_else(|| blake3::hash(&bytes).to_string());
        };
        let mut text = match object::File::parse(&*bytes) {
            Ok(file) => {
                let symbols = file.symbols().filter(|it| it.kind() != object::SymbolKind::File);
                let code = file.section_by_name(".text").map(|it| blake3::hash(it.data().unwrap()));
                format!("{code:?} {:?}", Vec::from_iter(symbols.map(|it| it.name().unwrap())))
            }
            Err(_) if ["ptx", "su"].contains(&extension) => String::from_utf8(bytes).unwrap(),
            Err(_) => String::new(),
        };
        if ["o", "cubin", "fatbin"].contains(&extension) {
            text += &run(self.project.tool(cuobjdump, "-all -ptx -res-usage").arg(path)).stdout;
        }
        // A module's id has a hash of its source's path, and line information has the path.
        let chance = Regex::new(r"_[0-9a-f]{8}_\w*|\.file.*|\.b8 .*\n|\.b32 \d+\n").unwrap();
        chance.replace_all(&text, "").into()
    }

    /// Returns what is wrong.
    fn check(&self, line: &str, roads: &[Road]) -> Option<String> {
        let (word, script) = line.split_once(' ').unwrap();
        let plain = self.run(script, "", Road::Watched);
        for &road in roads {
            _ = fs::remove_dir_all(self.project.scratch.path().join("cache"));
            let launch =
                || (self.run(script, &format!("{GPUKILN} launch"), road), counts(&self.project));
            let [(miss, before), (hit, after)] = [launch(), launch()];
            for (name, remains) in [("miss", miss), ("hit", hit)] {
                let differing = plain
                    .files
                    .iter()
                    .chain(&remains.files)
                    .filter(|(path, _)| plain.files.get(*path) != remains.files.get(*path));
                let differing: Vec<_> = differing.collect();
                if remains != plain {
                    let (theirs, ours) = (&plain.said, &remains.said);
                    return Some(format!(
                        "{line}\n{road:?}, {name}: {differing:#?}\n{theirs:?}\n{ours:?}"
                    ));
                }
            }
            let is_hit = after.0 > before.0 && after.1 == before.1;
            if is_hit != (word == "cached" || word == "watched" && road == Road::Watched) {
                return Some(format!(
                    "{line}\n{road:?}: hits and misses went from {before:?} to {after:?}"
                ));
            }
        }
        None
    }
}

const COMMON: &str = include_str!("../../compiler-calls/gcc-and-clang.txt");
const GCC: &str = include_str!("../../compiler-calls/gcc.txt");
const CLANG: &str = include_str!("../../compiler-calls/clang.txt");
const NVCC: &str = include_str!("../../compiler-calls/nvcc.txt");

fn lines(list: &str) -> impl Iterator<Item = &str> {
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn check<'a>(compiler: &str, lines: impl Iterator<Item = &'a str>, roads: &[Road]) {
    let trial = Trial::new(compiler);
    let faults: Vec<String> = lines.filter_map(|line| trial.check(line, roads)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn nvcc(target: &str) -> String {
    format!("{} -ccbin {}", tool(target, "nvcc"), tool(target, "cxx"))
}

#[test]
fn gcc_leaves_what_it_would_alone() {
    assert!([COMMON, GCC, CLANG, NVCC].into_iter().flat_map(lines).count() >= 150);
    check("gcc", lines(COMMON).chain(lines(GCC)), &Road::BOTH);
}

#[test]
fn clang_leaves_what_it_would_alone() {
    check(&tool("linux-clang", "cc"), lines(COMMON).chain(lines(CLANG)), &Road::BOTH);
}

#[test]
#[ignore = "takes a minute or more; .ci/full runs it"]
fn nvcc_leaves_what_it_would_alone() {
    check(&nvcc("linux-cuda12"), lines(NVCC), &Road::BOTH);
}

/// We write its depfile and order its messages, and releases might differ in those.
#[test]
fn other_releases_of_nvcc_do_too() {
    for target in ["linux-cuda12.0", "linux-cuda13"] {
        let telling = lines(NVCC).filter(|line| line.contains("-gencode arch=compute_80"));
        check(&nvcc(target), telling, &[Road::Watched]);
    }
}
