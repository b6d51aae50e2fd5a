//! Whatever has happened to a build folder or a cache, a build gives what a clean one gives.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use walkdir::WalkDir;

use crate::support::{Project, Road};

/// The hash of each file below a folder.
pub struct Tree(BTreeMap<PathBuf, blake3::Hash>);

fn files_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(dir).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| !entry.file_type().is_dir()).map(|entry| entry.into_path())
}

impl Tree {
    pub fn read(dir: &Path) -> Self {
        let hash = |path: PathBuf| {
            (path.strip_prefix(dir).unwrap().to_owned(), blake3::hash(&fs::read(&path).unwrap()))
        };
        Self(files_in(dir).map(hash).collect())
    }
}

#[track_caller]
pub fn assert_same(a: &Tree, b: &Tree, context: &str) {
    let names = a.0.keys().chain(b.0.keys());
    let differing: Vec<_> = names.filter(|name| a.0.get(*name) != b.0.get(*name)).collect();
    assert!(differing.is_empty() && a.0.len() > 1, "{differing:?} differ: {context}");
}

macro_rules! edits {
    ($($name:ident),+ $(,)?) => {
        #[derive(Clone, Copy, Debug)]
        enum Edit { $($name),+ }

        const EDITS: [Edit; [$(Edit::$name),+].len()] = [$(Edit::$name),+];
    };
}

edits! {
    HostCode, DeviceCode, Header, HostHeader, DeviceHeader, MovedLines, ShadowInEarlierFolder,
    ShadowBesideSource, OptionalHeader, Define, Flag, Architectures, ExtraSource, Revert, DuringBuild,
    LinkedFolder, LinkedHeader, AssemblerInput, LinkerInput, Neighbour, OtherCheckout,
}

/// A project, as how often each edit has been made to it. Its source is C++ and CUDA alike.
#[derive(Clone, Copy)]
struct Model {
    is_cuda: bool,
    road: Road,
    counts: [usize; EDITS.len()],
}

const LINKED: &str =
    "#include <version.h>\n#include <beside.h>\nint linked = VERSION + 2 * BESIDE;\n";

impl Model {
    /// The files that exist, and those that do not.
    fn files(&self) -> Vec<(String, Option<String>)> {
        let n = |edit: Edit| self.counts[edit as usize];
        let manifest = format!(
            "[project]\nname = 'demo'\nversion = '1.0.0'\ncuda-archs = {}\n\
             [lib.demo]\nsources = ['src/*.{{c,{}}}']\ninclude = ['first', 'second']\n\
             defines = ['GIVEN={}']\ncxxflags = ['-O{}']\n\
             cflags = ['-isystem', '${{project.dir}}/current', '-I${{project.dir}}/../beside']\n\
             ldflags = ['-Touter.ld']\n",
            ["[\"80\", \"86\"]", "[\"86\"]", "[\"86\", \"89\"]"][n(Edit::Architectures) % 3],
            if self.is_cuda { "cu" } else { "cpp" },
            n(Edit::Define),
            n(Edit::Flag) % 3,
        );
        let source = format!(
            "{}#include \"value.h\"\n\
             #if __has_include(<optional.h>)\n#include <optional.h>\n#else\n#define OPTIONAL 0\n#endif\n\
             #if __CUDA_ARCH__ >= 860\n#include <device.h>\n\
             #elif defined(__CUDA_ARCH__)\n#define OWN 0\n#else\n#include <host.h>\n#endif\n\
             #ifndef __CUDACC__\n#define __global__\n#endif\n\
             __global__ void kernel(int* p) {{ *p = {} + 10 * VALUE + 100 * OWN + 1000 * GIVEN; }}\n\
             int host() {{ return {} + 10 * VALUE + 100 * OWN + 1000 * __LINE__ + OPTIONAL; }}\n",
            "\n".repeat(n(Edit::MovedLines)),
            n(Edit::DeviceCode),
            n(Edit::HostCode),
        );
        let define = |name, value: usize| Some(format!("#define {name} {value}\n"));
        let if_odd = |edit, text: Option<String>| text.filter(|_| n(edit) % 2 == 1);
        // An edit of the header is an edit of whichever shadows it, too.
        let value =
            |base: usize| define("VALUE", base + n(Edit::Header) + 7 * n(Edit::DuringBuild));
        let script = |n| format!("SECTIONS {{ .x : {{ LONG({n}) }} }} INSERT AFTER .data;\n");
        let files = [
            ("gpukiln.toml", Some(manifest)),
            (if self.is_cuda { "src/main.cu" } else { "src/main.cpp" }, Some(source)),
            ("src/plain.c", Some("#include <value.h>\nint plain = VALUE;\n".into())),
            ("src/extra.c", if_odd(Edit::ExtraSource, Some("int extra = 1;\n".into()))),
            ("src/value.h", if_odd(Edit::ShadowBesideSource, value(200))),
            ("first/value.h", if_odd(Edit::ShadowInEarlierFolder, value(100))),
            ("first/optional.h", if_odd(Edit::OptionalHeader, define("OPTIONAL", 5))),
            ("first/host.h", define("OWN", n(Edit::HostHeader))),
            ("second/device.h", define("OWN", n(Edit::DeviceHeader))),
            ("second/value.h", value(0)),
            ("src/linked.c", Some(LINKED.into())),
            ("v0/version.h", define("VERSION", 0)),
            ("v1/version.h", define("VERSION", 1)),
            ("../beside/0.h", define("BESIDE", n(Edit::Neighbour))),
            ("../beside/1.h", define("BESIDE", n(Edit::Neighbour) + 50)),
            ("src/blob.c", Some(r#"__asm__(".data; .incbin \"blob\"; .text");"#.into())),
            ("blob", Some(n(Edit::AssemblerInput).to_string())),
            ("outer.ld", Some("INCLUDE inner.ld\n".into())),
            ("inner.ld", Some(script(n(Edit::LinkerInput)))),
        ];
        files.map(|(path, text)| (path.to_owned(), text)).into()
    }

    /// Touches only the files that differ.
    fn write_to(&self, project: &Project) {
        for (path, text) in self.files() {
            match text {
                _ if fs::read_to_string(project.path(&path)).ok() == text => {}
                Some(text) => project.write(&path, &text),
                None => fs::remove_file(project.path(&path)).unwrap(),
            }
        }
        let choice = |edit: Edit| self.counts[edit as usize] % 2;
        let links = [
            ("current", format!("v{}", choice(Edit::LinkedFolder))),
            ("../beside/beside.h", format!("{}.h", choice(Edit::LinkedHeader))),
        ];
        for (link, target) in links.map(|(link, target)| (project.path(link), target)) {
            if fs::read_link(&link).ok() != Some(target.clone().into()) {
                _ = fs::remove_file(&link);
                std::os::unix::fs::symlink(target, link).unwrap();
            }
        }
    }

    fn flags(&self) -> &'static str {
        if self.is_cuda { "--target linux-cuda12" } else { "--target linux-gcc" }
    }

    fn checkout(&self) -> Project {
        let project = Project::new("").on(self.road);
        self.write_to(&project);
        project
    }

    /// A new checkout that uses the cache of `other`.
    fn checkout_beside(&self, other: &Project) -> Project {
        self.checkout().with_env("GPUKILN_CACHE_DIR", cache_of(other))
    }

    fn build(&self, project: &Project) -> Tree {
        project.build(self.flags());
        Tree::read(&project.path("out"))
    }

    fn clean_tree(&self) -> Tree {
        let project = self.checkout();
        project.build(&format!("{} --no-cache", self.flags()));
        Tree::read(&project.path("out"))
    }

    fn start(&self, project: &Project) -> Child {
        let mut command = project.command(&format!("build -v --out out {}", self.flags()));
        command.stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Starts a build, and acts when it has printed `lines`. Returns whether it got so far.
    fn interfere(&self, project: &Project, lines: usize, act: impl FnOnce(&mut Child)) -> bool {
        let mut build = self.start(project);
        let mut log = BufReader::new(build.stderr.take().unwrap()).lines();
        let is_midway = log.nth(lines).is_some();
        act(&mut build);
        log.for_each(drop);
        build.wait().unwrap();
        is_midway
    }
}

const PLAIN: Model = Model { is_cuda: false, road: Road::Watched, counts: [0; EDITS.len()] };

fn cache_of(project: &Project) -> PathBuf {
    project.scratch.path().join("cache")
}

/// Makes every edit `rounds` times, in random order. PROPTEST_RNG_SEED chooses another order.
fn edit_at_random(mut model: Model, rounds: usize) {
    let config = ProptestConfig::default();
    let edits = Just(EDITS.repeat(rounds)).prop_shuffle();
    let choices = prop::collection::vec(any::<Index>(), EDITS.len() * rounds);
    let (edits, choices) =
        (edits, choices).new_tree(&mut TestRunner::new(config)).unwrap().current();

    // The one in use, and one that stays as it was left. They share a cache.
    let mut project = model.checkout();
    let mut other = model.checkout_beside(&project);
    model.build(&project);
    let mut history = vec![model];
    for (done, (&edit, choice)) in edits.iter().zip(choices).enumerate() {
        match edit {
            Edit::Revert => model = *choice.get(&history),
            Edit::OtherCheckout => {
                std::mem::swap(&mut project, &mut other);
                model.counts[Edit::Neighbour as usize] += 1;
            }
            Edit::DuringBuild => {
                model.counts[Edit::Header as usize] += 1;
                model.write_to(&project);
                model.counts[edit as usize] += 1;
                model.interfere(&project, choice.index(8), |_| model.write_to(&project));
            }
            _ => model.counts[edit as usize] += 1,
        }
        model.write_to(&project);
        history.push(model);
        assert_same(&model.build(&project), &model.clean_tree(), &format!("{:?}", &edits[..=done]));
    }
}

#[test]
fn random_edits_of_c_and_cxx() {
    edit_at_random(PLAIN, 3);
}

#[test]
fn random_edits_of_c_and_cxx_unwatched() {
    edit_at_random(Model { road: Road::Asked, ..PLAIN }, 3);
}

#[test]
#[ignore = "takes a minute or more; .ci/full runs it"]
fn random_edits_of_cuda_unwatched() {
    edit_at_random(Model { is_cuda: true, road: Road::Asked, ..PLAIN }, 1);
}

#[test]
fn random_edits_of_cuda() {
    edit_at_random(Model { is_cuda: true, ..PLAIN }, 1);
}

/// The compiler itself makes the edit, so it surely falls within the step.
#[test]
fn an_edit_while_the_compiler_runs_is_never_cached() {
    for (before, after) in [(":", "echo 2 >value.h"), ("echo 3 >value.h", "echo 2 >value.h")] {
        let project = Project::new(&format!(
            "//- gpukiln.toml
             [project]
             name = 'demo'
             [bin.demo]
             sources = ['main.c']
             //- main.c
             int main(void) {{ return
             #include \"value.h\"
             ; }}
             //- cc
             #!/bin/sh
             case \"$*\" in *' -c main.c '*) rm armed 2>/dev/null && {{ {before}; cc \"$@\"; {after}; exit; }};; esac
             exec cc \"$@\"
             //- armed"
        ));
        let compiler = project.path("cc");
        let project = project.with_env("CC", compiler);
        let first = if before == ":" { 1 } else { 2 };
        project.write("value.h", &format!("{first}\n"));
        project.build("--target host");
        assert!(!project.path("armed").exists());
        for value in [2, first] {
            project.write("value.h", &format!("{value}\n"));
            project.build("--target host");
            project.sh("out/bin/demo").exits(value);
            fs::remove_dir_all(project.path("target")).unwrap();
        }
    }
}

#[test]
fn a_damaged_cache_or_ledger_is_a_miss() {
    let (project, clean) = (PLAIN.checkout(), PLAIN.clean_tree());
    let steps = project.build(PLAIN.flags());
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.clear(),
        |bytes| bytes.iter_mut().rev().take(1).for_each(|byte| *byte ^= 1),
    ];
    for shelf in ["entries", "files"] {
        for damage in damages {
            let on_shelf = |path: &PathBuf| path.iter().any(|part| part == shelf);
            let work = files_in(&project.path("target/gpukiln/linux-gcc/release/work"));
            for path in files_in(&cache_of(&project)).filter(on_shelf).chain(work) {
                if !path.is_symlink() {
                    let mut bytes = fs::read(&path).unwrap();
                    damage(&mut bytes);
                    fs::write(path, bytes).unwrap();
                }
            }
            assert_eq!(project.build(PLAIN.flags()), steps, "{shelf}");
            assert_same(&Tree::read(&project.path("out")), &clean, shelf);
        }
    }
    assert_eq!(PLAIN.checkout_beside(&project).build(PLAIN.flags()), [""; 0], "it heals");
}

#[test]
fn a_build_killed_at_any_step_poisons_nothing() {
    let mut edited = PLAIN;
    edited.counts[Edit::Header as usize] = 1;
    let (clean, clean_edited) = (PLAIN.clean_tree(), edited.clean_tree());
    for line in 0.. {
        // The killed build was replacing results, and then the edit is taken back.
        let project = PLAIN.checkout();
        PLAIN.build(&project);
        edited.write_to(&project);
        if !edited.interfere(&project, line, |build| build.kill().unwrap()) {
            return assert!(line > 4);
        }
        let context = format!("killed after line {line}");
        assert_same(&edited.build(&edited.checkout_beside(&project)), &clean_edited, &context);
        PLAIN.write_to(&project);
        assert_same(&PLAIN.build(&project), &clean, &context);
    }
}

/// A limit on the size of files stands in for the full disk: writes fail halfway.
#[test]
fn writes_that_fail_poison_nothing() {
    let clean = PLAIN.clean_tree();
    for blocks in [0, 1, 2, 4, 16] {
        let project = PLAIN.checkout();
        let gpukiln = env!("CARGO_BIN_EXE_gpukiln");
        let limited = format!(
            "trap '' XFSZ; ulimit -f {blocks}; '{gpukiln}' build --out out {}",
            PLAIN.flags()
        );
        project.sh(&limited).exits(1).never_says(&["panicked"]);
        let context = format!("{blocks} blocks");
        assert_same(&PLAIN.build(&PLAIN.checkout_beside(&project)), &clean, &context);
        assert_same(&PLAIN.build(&project), &clean, &context);
    }

    let project = PLAIN.checkout().with_env("GPUKILN_CACHE_DIR", "gpukiln.toml/cache");
    let output = project.gpukiln(&format!("build --out out {}", PLAIN.flags())).ok();
    assert_eq!(output.stderr.matches("results are not being cached").count(), 1);
    assert_same(&Tree::read(&project.path("out")), &clean, "no cache can be written");
}

#[test]
fn builds_at_once_share_a_cache_that_is_being_emptied() {
    let mut edited = PLAIN;
    edited.counts[Edit::Header as usize] = 1;
    let clean = [PLAIN.clean_tree(), edited.clean_tree()];
    let first = PLAIN.checkout();
    let (twin, other) = (PLAIN.checkout_beside(&first), edited.checkout_beside(&first));
    for round in 0..3 {
        let builds = [&first, &first, &twin, &other].map(|project| PLAIN.start(project));
        if round == 1 {
            first.gpukiln("cache gc --max-size 0").ok();
        }
        for build in builds {
            let output = build.wait_with_output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        for (project, clean) in [(&first, &clean[0]), (&twin, &clean[0]), (&other, &clean[1])] {
            assert_same(&Tree::read(&project.path("out")), clean, &format!("round {round}"));
            fs::remove_dir_all(project.path("target")).unwrap();
        }
    }
}
