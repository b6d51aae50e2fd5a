//! Builds twice, as two people on two machines would, and compares.

mod compare;
mod copy;

use std::fs;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, IoContext, Result, Scratch, files, temporary};
use gpukiln_engine::{Caching, Graph, Runner, Step};
use gpukiln_project::install::Record;
use gpukiln_project::{
    Content, OUTPUT_DIR, Options, Plan, Project, Provision, Selection, Session, build, manifest,
};
use gpukiln_toolchains::{Source, Store};
use rustix::fs::Mode;
use rustix::process::umask;
use serde::Serialize;

/// The second builder's environment.
const OTHER_PERSON: [(&str, &str); 5] = [
    ("TZ", "Pacific/Kiritimati"),
    ("LANG", "tr_TR.UTF-8"),
    ("LC_ALL", "tr_TR.UTF-8"),
    ("USER", "someone-else"),
    ("LOGNAME", "someone-else"),
];
/// And what a managed toolchain must not heed either.
const OTHER_FLAGS: [(&str, &str); 5] = [
    ("CFLAGS", "-Os"),
    ("CXXFLAGS", "-Os"),
    ("CUDAFLAGS", "-G"),
    ("NVCC_APPEND_FLAGS", "-G"),
    ("LDFLAGS", "-s"),
];

#[derive(Debug, Serialize)]
pub struct Verdict {
    /// How many files and links were compared.
    pub files: usize,
    pub differences: Vec<Difference>,
    /// The two install trees, which are kept only if they differ.
    pub kept: Vec<Utf8PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    /// Within the install tree.
    pub file: Utf8PathBuf,
    /// Such as "member a.o, section .text".
    pub places: Vec<String>,
    pub first_step: Option<Divergence>,
}

/// A step that made different things of the same inputs.
#[derive(Debug, Serialize)]
pub struct Divergence {
    pub id: String,
    /// Relative to either copy of the project.
    pub output: Utf8PathBuf,
    pub places: Vec<String>,
}

/// Builds two copies of the session's project without the cache. The second has another folder,
/// toolchain folder, time, time zone, locale, user name, umask, job count and ambient flags.
pub fn check(session: &Session<'_>, manifest: &Utf8Path, jobs: Option<usize>) -> Result<Verdict> {
    let (context, root) = (session.context(), &session.project().root);
    let dir = root.join(OUTPUT_DIR).join("repro");
    let waiting = || context.observer.status("Waiting", "for another `gpukiln repro`");
    let lock = dir.with_extension("lock");
    let _guard = files::lock(&lock, waiting)?;
    files::remove_own(&dir)?;

    let levels = copy::levels_above(&fs::read_to_string(manifest).cannot("read", manifest)?);
    let skipped =
        [root.join("target"), root.join(".git"), context.home.clone(), context.env.cache_dir()?];
    let name = manifest.file_name().unwrap_or(manifest::FILE_NAME);
    let copy =
        |base| Project::load(&copy::copy(root, &dir.join(base), levels, &skipped)?.join(name));

    let runner = Runner::new(context, jobs, Caching::Off)?;
    let first = Attempt::build("first", context, &copy("first")?, session.selection(), &runner)?;

    // The toolchain is installed anew, but from the packages that are here already.
    temporary::sweep_inside(&context.home);
    let home_path = Scratch::inside(&context.home)?;
    let packages = context.home.join(Store::PACKAGES);
    if packages.exists() {
        symlink(&packages, home_path.join(Store::PACKAGES)).cannot("link to", &packages)?;
    }
    let flags = OTHER_FLAGS.into_iter().filter(|_| session.facts().source == Source::Managed);
    let variables = OTHER_PERSON.into_iter().chain(flags);
    let env = context.env.with(variables.chain([("GPUKILN_HOME", home_path.as_str())]));
    let other = Context {
        offline: context.offline,
        launcher: context.launcher.clone(),
        ..Context::new(env, context.observer.clone())?
    };
    let other_jobs = if runner.pool().jobs == 1 { 2 } else { runner.pool().jobs - 1 };
    let second = {
        let (project, _umask) = (copy("second/elsewhere")?, OtherUmask::set());
        let runner = Runner::new(&other, Some(other_jobs), Caching::Off)?;
        Attempt::build("second", &other, &project, session.selection(), &runner)?
    };

    let mut comparison = compare::trees(&first.out, &second.out)?;
    if comparison.differing.len() > 1 {
        // It lists the hashes of the others.
        comparison.differing.remove(&Record::path(&session.project().manifest.project.name));
    }
    let graph = Graph::new(&first.steps)?;
    let explain = |(file, places): (Utf8PathBuf, _)| Difference {
        first_step: first.divergence(&second, &graph, &file),
        file,
        places,
    };
    let differences: Vec<_> = comparison.differing.into_iter().map(explain).collect();
    let kept = if differences.is_empty() { vec![] } else { vec![first.out, second.out] };
    if kept.is_empty() {
        files::remove_own(&dir)?;
    }
    Ok(Verdict { files: comparison.files, differences, kept })
}

/// One of the two builds.
struct Attempt {
    plan: Plan,
    steps: Vec<Step>,
    out: Utf8PathBuf,
}

impl Attempt {
    fn build(
        which: &str,
        context: &Context,
        project: &Project,
        selection: &Selection,
        runner: &Runner,
    ) -> Result<Self> {
        context.observer.status("Building", &format!("the {which} copy"));
        let session = Session::open(context, project, selection, Provision::Install)?;
        let build = build(&session, runner, &Options::default())?;
        Ok(Self { plan: build.plan, steps: build.steps, out: build.out })
    }

    /// Follows an installed file back through the steps whose outputs differ, as far as they do.
    fn divergence(&self, other: &Self, graph: &Graph<'_>, file: &Utf8Path) -> Option<Divergence> {
        let differs = |path: &Utf8PathBuf| {
            let step = graph.producer(path)?;
            let [ours, theirs] =
                [self, other].map(|it| fs::read(it.plan.roots.absolute(path)).ok());
            let places = compare::contents(&ours?, &theirs?);
            let id = self.steps[step].id.clone();
            (!places.is_empty()).then(|| (step, Divergence { id, output: path.clone(), places }))
        };
        let (Content::File(path) | Content::Binary(path)) = self.plan.installs.get(file)? else {
            return None;
        };
        let earlier = |(step, _): &(usize, _)| {
            let step = &self.steps[*step];
            step.inputs.iter().chain(&*step.after).find_map(differs)
        };
        std::iter::successors(differs(path), earlier).last().map(|(_, divergence)| divergence)
    }
}

/// While this lives, new files get other permissions than they did.
struct OtherUmask(Mode);

impl OtherUmask {
    fn set() -> Self {
        let [private, usual] = [Mode::RWXG | Mode::RWXO, Mode::WGRP | Mode::WOTH];
        let before = umask(private);
        if before == private {
            umask(usual);
        }
        Self(before)
    }
}

impl Drop for OtherUmask {
    fn drop(&mut self) {
        umask(self.0);
    }
}
