//! `compile_commands.json`. Editors read it with Clang, so nvcc's commands become Clang's.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Result, Stamp, files};
use gpukiln_compilers::options::{Line, Program, Role};
use gpukiln_compilers::{Language, render};
use gpukiln_engine::{Command, Tool};
use gpukiln_toolchains::{Cuda, Family, Setup, Source};
use indexmap::IndexSet;
use serde::Serialize;

use super::Export;
use crate::parts::CmakeBuild;
use crate::plan::{Plan, PlannedStep, StepKind};
use crate::rehearsal::Compile;

const FILE_NAME: &str = "compile_commands.json";

/// In the build folder: what the file there was made from, and the copies that exports made.
const STAMP: &str = "compile_commands.stamp";
const COPIES: &str = "compile_commands.copies";

/// Clang's CUDA prelude includes these, though a toolkit may be without cuRAND, or too new to have
/// texture references. Empty files stand behind the real ones.
const STAND_INS: &[&str] = &["curand_mtgp32_kernel.h", "texture_fetch_functions.h"];
const STAND_IN_DIR: &str = "clang-cuda";

#[derive(Serialize)]
struct Entry<'a> {
    directory: &'a Utf8Path,
    file: Utf8PathBuf,
    arguments: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a Utf8Path>,
}

pub fn compile_commands(setup: &Setup, plan: &Plan) -> Export {
    Export::single(FILE_NAME, render(setup, plan, &plan.steps))
}

/// Makes every later build of this target and profile refresh the copy in `out`.
pub fn keep_fresh(setup: &Setup, plan: &Plan, out: &Utf8Path) -> Result<()> {
    let work = plan.roots.absolute(&plan.roots.build);
    let mut all = copies(&work);
    // A copy of the project, with its build folder, must not write to the original.
    let copy = out.strip_prefix(&plan.roots.project).unwrap_or(out).join(FILE_NAME);
    all.insert(copy);
    files::write_if_changed(&work.join(COPIES), serde_json::json!(all).to_string())?;
    write_stand_ins(setup, &work)
}

/// Brings the file in the build folder and its copies up to date. Where no command has changed,
/// this costs one pass over the arguments.
pub fn refresh_compile_commands(setup: &Setup, plan: &Plan, steps: &[PlannedStep]) -> Result<()> {
    let work = plan.roots.absolute(&plan.roots.build);
    let copies = copies(&work).into_iter().map(|copy| plan.roots.absolute(copy));
    let paths: Vec<Utf8PathBuf> =
        [work.join(FILE_NAME)].into_iter().chain(copies.filter(|copy| copy.is_file())).collect();

    let mut hasher = blake3::Hasher::new();
    hasher.update(env!("CARGO_PKG_VERSION").as_bytes()).update(work.as_str().as_bytes());
    for (_, command) in compiles(steps) {
        hasher.update(command.tool.identity.as_bytes());
        hasher.update(command.tool.path.as_str().as_bytes());
        hasher.update(command.args.join("\0").as_bytes());
    }
    let stamp = || {
        let lists = parts(steps).map(|part| Stamp::of(&part.compile_list(&plan.roots.project)));
        let stamps = Vec::from_iter(paths.iter().map(|it| Stamp::of(it)).chain(lists));
        Fingerprint::default().add(hasher.finalize().as_bytes()).add_value(&stamps).short()
    };
    if files::has_content(&work.join(STAMP), stamp().as_bytes()) {
        return Ok(());
    }
    let text = render(setup, plan, steps);
    paths.iter().try_for_each(|path| files::write_for_user(path, &text))?;
    write_stand_ins(setup, &work)?;
    files::write_atomically(&work.join(STAMP), stamp())
}

fn copies(work: &Utf8Path) -> IndexSet<Utf8PathBuf> {
    let bytes = fs::read(work.join(COPIES)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

fn write_stand_ins(setup: &Setup, work: &Utf8Path) -> Result<()> {
    let mut needed = STAND_INS.iter().filter(|_| !setup.archs.is_empty());
    needed.try_for_each(|name| files::write_if_changed(&work.join(STAND_IN_DIR).join(name), ""))
}

fn parts(steps: &[PlannedStep]) -> impl Iterator<Item = &CmakeBuild> {
    steps.iter().filter_map(|step| match &step.kind {
        StepKind::Part(part) => Some(&**part),
        _ => None,
    })
}

fn compiles(steps: &[PlannedStep]) -> impl Iterator<Item = (&PlannedStep, &Command)> {
    let compiles = steps.iter().filter(|step| matches!(step.kind, StepKind::Compile { .. }));
    compiles.filter_map(|step| Some((step, step.command()?)))
}

fn render(setup: &Setup, plan: &Plan, steps: &[PlannedStep]) -> String {
    let entries = compiles(steps).map(|(step, command)| {
        let mut args = command.args.clone();
        // A tool that replays these must not overwrite the build's own lists.
        if let (Some(_), Some(start)) = (&command.depfile, args.iter().rposition(|it| it == "-MD"))
        {
            args.drain(start..args.len().min(start + 3));
        }
        // Clang does not know this one.
        if let Some(flag) = &setup.toolchain.keep_header_paths
            && let Some(at) = args.iter().position(|arg| arg == flag)
        {
            let is_passed_on = at > 0 && args[at - 1] == "-Xcompiler";
            args.drain(at - usize::from(is_passed_on)..=at);
        }
        let cuda = setup.toolchain.cuda.as_ref().filter(|it| it.nvcc == command.tool.path);
        let arguments = match cuda {
            Some(cuda) => for_clang(
                setup,
                plan,
                cuda,
                &step.inputs[0],
                &Line::of(Program::Nvcc, &args, &plan.roots.project),
            ),
            None => {
                let tool = &command.tool;
                [vec![tool.path.to_string()], tool.args.clone(), args, own_headers(setup, tool)]
                    .concat()
            }
        };
        let file = files::normalize(&plan.roots.absolute(&step.inputs[0]));
        Entry { directory: &plan.roots.project, file, arguments, output: Some(&step.outputs[0]) }
    });
    // As their last configuration listed them.
    let of_parts = parts(steps).flat_map(|it| it.listed_in(&it.compile_list(&plan.roots.project)));
    let of_parts = Vec::from_iter(of_parts.flatten());
    let of_parts = of_parts.iter().map(|Compile { source, cwd, argv, .. }| {
        let cuda = setup
            .toolchain
            .cuda
            .as_ref()
            .filter(|it| argv.first().is_some_and(|nvcc| it.nvcc == *nvcc));
        let arguments = match cuda {
            Some(cuda) => {
                for_clang(setup, plan, cuda, source, &Line::of(Program::Nvcc, &argv[1..], cwd))
            }
            None => {
                let compiler =
                    setup.toolchain.host_compiler(Language::of_file(source).unwrap_or(Language::C));
                let known = argv
                    .iter()
                    .filter(|&arg| Some(arg) != setup.toolchain.keep_header_paths.as_ref());
                known.cloned().chain(own_headers(setup, compiler)).collect()
            }
        };
        Entry { directory: cwd, file: source.clone(), arguments, output: None }
    });
    let lines = entries
        .chain(of_parts)
        .map(|it| serde_json::to_string(&it).expect("an entry is plain data"));
    format!("[\n{}\n]\n", lines.collect::<Vec<_>>().join(",\n"))
}

/// Says where a managed compiler has the headers that it finds unasked, as an editor's Clang would
/// look among the machine's. The compiler itself accepts these words too.
fn own_headers(setup: &Setup, compiler: &Tool) -> Vec<String> {
    let dirs = || compiler.include_dirs.iter().filter(|dir| dir.is_dir());
    let sysroot = dirs().find_map(|dir| dir.as_str().strip_suffix("/sysroot/usr/include"));
    let Some(sysroot) = sysroot.filter(|_| setup.facts.source == Source::Managed) else {
        return vec![];
    };
    // `omp.h` lies among the compiler's intrinsics, of which Clang must see its own first.
    let intrinsics =
        dirs().filter(|dir| dir.join("stddef.h").is_file() && setup.facts.family == Family::Gcc);
    let after = intrinsics.flat_map(|dir| ["-idirafter".to_owned(), dir.to_string()]);
    [format!("--sysroot={sysroot}/sysroot")].into_iter().chain(after).collect()
}

fn for_clang(
    setup: &Setup,
    plan: &Plan,
    cuda: &Cuda,
    source: &Utf8Path,
    line: &Line,
) -> Vec<String> {
    let host = &setup.toolchain.cxx;
    // conda's toolkit has the usual layout only below `targets`.
    let root = cuda.include_dir.as_ref().and_then(|dir| dir.parent());
    let root = root.filter(|root| root.join("nvvm").exists()).unwrap_or(&cuda.root);
    let mut words =
        ["clang++", "-xcuda", "--cuda-host-only", "-nocudalib", "--no-cuda-version-check"]
            .map(String::from)
            .to_vec();
    words.extend([format!("--cuda-path={root}"), "-Wno-unknown-cuda-version".into()]);

    for arg in line.own() {
        match (arg.role, arg.name) {
            (Role::PassOn(Program::Gcc), _) => words.extend(arg.passed_words()),
            (Role::Macro, _) | (_, "-I") => words.push(format!("{}{}", arg.name, arg.value)),
            (Role::IncludeDir | Role::ForcedInclude, _) => {
                words.extend([arg.name, &arg.value].map(String::from))
            }
            (_, "-std") => words.push(format!("-std={}", arg.value)),
            (_, "-rdc") if arg.value == "true" => words.push("-fgpu-rdc".into()),
            (_, "-extended-lambda" | "-expt-extended-lambda") => {
                words.push("-D__CUDACC_EXTENDED_LAMBDA__".into())
            }
            _ => {}
        }
    }

    // Clang's wrappers for device code must come before the C++ library, as only this option allows.
    let library =
        host.include_dirs.iter().filter(|dir| dir.iter().any(|it| it == "c++") && dir.is_dir());
    words.extend(library.flat_map(|dir| ["-stdlib++-isystem".to_owned(), dir.to_string()]));
    words.extend(own_headers(setup, host));
    let cccl = cuda.include_dir.iter().map(|dir| dir.join("cccl")).filter(|dir| dir.is_dir());
    let last = cccl.chain([plan.roots.absolute(&plan.roots.build).join(STAND_IN_DIR)]);
    words.extend(last.flat_map(|dir| ["-idirafter".to_owned(), dir.to_string()]));
    words.extend(["-c".to_owned(), render::operand(source)]);
    words
}
