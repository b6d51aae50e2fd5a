//! One compile that another build system asks for, done through our cache and nvcc splitter.

mod call;

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

pub use self::call::Call;
use crate::compat::Releases;
use crate::context::Context;
use crate::document::Text;
use crate::error::Result;
use crate::nvcc::{self, Splitter};
use crate::packages::Store;
use crate::recipes::Recipes;
use crate::recipes::compilers::CompilerRules;
use crate::recipes::toolchain::{CudaKeys, Target, ToolPaths};
use crate::roots::Roots;
use crate::run::{Job, Ledger, Runner};
use crate::step::{Action, Command, Reads, Step, Tool};
use crate::toolchain::{Toolchain, Workshop};
use crate::{files, render};

/// Makes the call's object, and its depfile if it asks for one.
pub fn compile(context: &Context, runner: &Runner, call: &Call, share_cicc: bool) -> Result<()> {
    let toolchain = probe(context, call)?;
    let tool = toolchain
        .cuda
        .as_ref()
        .map_or_else(|| toolchain.host_compiler(call.language), |cuda| &cuda.nvcc);
    let roots = roots(context, call, &toolchain);
    let cwd = files::real_path(&context.env.cwd);
    let spell = |path: &str| {
        let path = files::normalize(&cwd.join(path));
        let inside =
            path.strip_prefix(&roots.project).ok().filter(|_| !path.starts_with(&roots.build));
        inside.map_or_else(|| path.clone(), Utf8Path::to_owned)
    };
    let (source, output) = (spell(&call.source), spell(&call.output));

    let depfile = format!("{}.gpukiln.d", call.output);
    let mut args = renames(&roots, &toolchain);
    args.extend(call.args.iter().cloned().chain(["-MD".into(), "-MF".into(), depfile.clone()]));
    // Relative arguments mean something else in another folder, so the folder is part of the key.
    let mut env = (*toolchain.env).clone();
    env.insert("GPUKILN_CWD".into(), cwd.to_string());
    let command = Command {
        cwd: Some(files::normalize(&spell("."))),
        reads: if toolchain.cuda.is_none() || toolchain.nvcc_depfiles {
            Reads::Depfile(spell(&depfile))
        } else {
            Reads::Unknown
        },
        ..Command::new(tool, args, &Arc::new(env))
    };
    let step = Step::new("compile", "Compiling", source.as_str(), Action::Run(command));
    let mut steps = vec![Step { inputs: vec![source], outputs: vec![output.clone()], ..step }];
    if let Some(cuda) = &toolchain.cuda {
        let releases = Releases::built_in();
        let shared_cicc = if share_cicc { releases.shared_cicc(&cuda.version) } else { &[] };
        let splitter = Splitter {
            nvcc: &cuda.nvcc,
            host: &toolchain.cxx,
            probes: &context.probes,
            roots: &roots,
            shared_cicc,
        };
        let split = nvcc::split(steps, &splitter)?;
        split.notes.iter().for_each(|note| context.observer.warn(note));
        steps = split.steps;
    }

    let ledger = Ledger::in_memory(&roots);
    runner.run(Job {
        steps: &steps,
        roots: &roots,
        ledger: &ledger,
        observer: &*context.observer,
    })?;
    let Some((path, target)) = &call.depfile else { return Ok(()) };
    let is_ours = |file: &Utf8PathBuf| file.as_str().starts_with(output.as_str());
    let read = ledger
        .files()
        .into_iter()
        .filter(|file| !is_ours(file))
        .map(|file| roots.absolute(file))
        .filter(|file| file.is_file());
    let escape = |file: Utf8PathBuf| {
        format!(
            " \\\n {}",
            file.as_str().replace('$', "$$").replace(' ', "\\ ").replace('#', "\\#")
        )
    };
    files::write_for_user(
        &cwd.join(path),
        format!("{target}:{}\n", read.map(escape).collect::<String>()),
    )
}

/// The call's compilers, as those of a target of their own.
fn probe(context: &Context, call: &Call) -> Result<Toolchain> {
    let recipes = Recipes::default();
    let mut target = Target::load(&recipes, &Text::nowhere("host".into()), context.env.host())?;
    let named = |path: &str| Some(Text::nowhere(path.to_owned()));
    let host = named(call.host_compiler.as_deref().unwrap_or(&call.compiler));
    let nvcc = call.host_compiler.as_ref().and(named(&call.compiler));
    target.recipe.tools = ToolPaths { cc: host.clone(), cxx: host, nvcc, ..ToolPaths::default() };
    target.recipe.cuda = CudaKeys::default();
    let rules = CompilerRules::load(&recipes)?;
    let workshop = Workshop {
        context,
        project: &context.env.cwd,
        recipes: &recipes,
        target: &target,
        rules: &rules,
        prefixes: &[],
    };
    workshop.probe(&mut target.declared_facts())
}

/// The project is `GPUKILN_BASE_DIR`, or else the source folder of the CMake build that we are in.
fn roots(context: &Context, call: &Call, toolchain: &Toolchain) -> Roots {
    let cwd = files::real_path(&context.env.cwd);
    let cache = cwd
        .ancestors()
        .find_map(|dir| Some((dir, std::fs::read_to_string(dir.join("CMakeCache.txt")).ok()?)));
    let source = cache.as_ref().and_then(|(_, text)| {
        text.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL="))
    });
    let project = files::real_path(
        &context
            .env
            .path("GPUKILN_BASE_DIR")
            .or(source.map(Into::into))
            .unwrap_or_else(|| cwd.clone()),
    );
    // Without a build folder of its own, only what lies beside the object under its name is ours.
    let own = files::normalize(&cwd.join(format!("{}.nvcc", call.output)));
    let build = cache.as_ref().map(|(dir, _)| *dir).filter(|dir| *dir != project).unwrap_or(&own);

    let store = Store::new(context).folder();
    let tools: Vec<&Tool> = [&toolchain.cxx]
        .into_iter()
        .chain(toolchain.cuda.iter().map(|cuda| &cuda.nvcc))
        .map(AsRef::as_ref)
        .collect();
    let of_tools = tools
        .iter()
        .flat_map(|tool| tool.include_dirs.iter().chain([&tool.path]))
        .map(|path| path.as_str());
    let mut prefixes: Vec<(Utf8PathBuf, String)> =
        (call.args.iter().map(String::as_str).chain(of_tools))
            .filter_map(|word| {
                word.split_once(&format!("{store}/"))?.1.split(['/', '\'', '"']).next()
            })
            .map(|name| (store.join(name), name.to_owned()))
            .collect();
    prefixes.sort();
    prefixes.dedup();
    Roots::new(&project, build, &prefixes)
}

/// The flags that keep the folders' locations out of the object.
fn renames(roots: &Roots, toolchain: &Toolchain) -> Vec<String> {
    let Some(option) = &toolchain.prefix_map else { return vec![] };
    let words = roots.prefix_maps(|_| true).into_iter().map(|map| format!("{option}={map}"));
    if toolchain.cuda.is_some() {
        words.flat_map(|word| render::through_nvcc(&word)).collect()
    } else {
        words.collect()
    }
}
