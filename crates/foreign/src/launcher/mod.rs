//! A call that another build system makes to its compiler, answered as the compiler would.
//!
//! Whatever is in doubt is left to the compiler, and so is every link.

mod device_link;
mod intake;
mod known;
mod one_file;
mod pieces;
mod place;
mod scripted;
mod split;

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, ErrorKind, Event, Observer, Outcome, Result, Scratch, process};
use gpukiln_compilers::nvcc::Shortcuts;
use gpukiln_compilers::options::{Goal, is_source};
use gpukiln_compilers::{Language, appetite};
use gpukiln_engine::{Appetite, Runner};
use gpukiln_toolchains::handoff::{self, SCRIPT};
use serde::{Deserialize, Serialize};

use self::device_link::DeviceLink;
use self::intake::Invocation;
pub use self::known::Compilers;
use self::one_file::Compiled;
use self::pieces::Pieces;

/// As a shell ends a program on Ctrl-C.
const INTERRUPTED: i32 = 130;

/// What the caller must print, and then do.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub rest: Rest,
}

#[derive(Serialize, Deserialize)]
pub enum Rest {
    Exit(i32),
    /// Run the compiler as it was asked to.
    Compile,
    /// Run the compiler with these arguments.
    Link(Vec<String>),
    /// The compiler is one of our scripts, and will ask for itself.
    Script,
}

/// A reply, and what it took.
pub struct Served {
    pub reply: Reply,
    /// The id of each step, and whether it ran or came from the cache.
    pub steps: Vec<(String, Outcome)>,
    /// The ids of those that ran on another machine.
    pub remote: Vec<String>,
    /// Each source, and whether any work was done for it.
    pub sources: Vec<(Utf8PathBuf, Outcome)>,
    /// It has a source, and the compiler does all of the work.
    pub is_missed: bool,
    /// Set if what is left to the compiler is work that can wait for its turn.
    pub appetite: Option<Appetite>,
    /// The files that nvcc compiles in it.
    pub device_code: Vec<(String, Utf8PathBuf)>,
    /// These hold the objects of the link.
    pub folders: Vec<Scratch>,
}

pub struct Launcher<'a> {
    /// Has the caller's folder and variables.
    pub context: &'a Context,
    pub runner: &'a Runner,
    pub compilers: &'a Compilers,
    /// Where the whole build was started, if that is known.
    pub top: Option<&'a Utf8Path>,
    pub shortcuts: Shortcuts,
    /// Messages go to a terminal, so the compiler would colour them.
    pub has_terminal: bool,
    /// Hears, as notes, why a call was not cached.
    pub notes: &'a dyn Observer,
    /// Whether the caller has gone.
    pub is_abandoned: &'a (dyn Fn() -> bool + Sync),
}

impl Served {
    fn leaving(rest: Rest) -> Self {
        Self {
            reply: Reply { stdout: vec![], stderr: String::new(), rest },
            steps: vec![],
            remote: vec![],
            sources: vec![],
            is_missed: false,
            appetite: None,
            device_code: vec![],
            folders: vec![],
        }
    }

    fn add(&mut self, compiled: Compiled, folder: Scratch) {
        self.reply.stdout.extend(compiled.stdout);
        self.reply.stderr += &compiled.stderr;
        self.steps.extend(compiled.steps);
        self.remote.extend(compiled.remote);
        self.folders.push(folder);
    }
}

impl Launcher<'_> {
    /// No trouble of gpukiln's own fails a call.
    pub fn serve(&self, words: &[String]) -> Served {
        let env = &self.context.env;
        let whole = match Invocation::parse(words, env) {
            Ok(whole) if handoff::is_in_environment(&whole.compiler) => {
                return Served::leaving(Rest::Script);
            }
            Ok(whole) => whole,
            Err(why) => {
                self.notes.notify(Event::Note(&format!("the compiler runs alone: {why}")));
                return Served::leaving(Rest::Compile);
            }
        };
        let is_scripted = env.get(SCRIPT).is_some();
        if is_scripted && scripted::is_probe(&whole, &env.cwd) {
            return Served {
                is_missed: false,
                device_code: vec![],
                ..self.decline(&whole, "it tries the compiler out")
            };
        }
        // So that a signal waits for the scratch folders to be removed.
        let _unfinished = process::Unfinished::begin();
        let adapt = |call| if is_scripted { scripted::unwrap(call, env) } else { call };
        let pieces = match pieces::of(&whole, env, &self.context.probes, &adapt) {
            Ok(pieces) => pieces,
            Err(why) => return self.decline(&whole, &why),
        };
        match self.compile_all(&pieces) {
            Ok(all)
                if all.iter().all(|it| it.status == 0)
                    || all.len() == 1 && pieces.link.is_none() =>
            {
                self.join(&whole, pieces, all, &adapt)
            }
            // Each compiler has its own way to go on after that.
            Ok(_) => self.decline(&whole, "one of its compiles fails"),
            Err(error) if error.kind() == ErrorKind::Interrupted || (self.is_abandoned)() => {
                Served::leaving(Rest::Exit(INTERRUPTED))
            }
            Err(error) => self.decline(&whole, error.message()),
        }
    }

    /// In the order of the sources.
    fn compile_all(&self, pieces: &Pieces) -> Result<Vec<Compiled>> {
        let pending = Mutex::new(pieces.compiles.iter().enumerate());
        let work = || {
            let next = std::iter::from_fn(|| pending.lock().unwrap().next());
            Vec::from_iter(
                next.map(|(at, (call, scratch))| (at, one_file::compile(self, call, scratch))),
            )
        };
        let mut all = thread::scope(|threads| {
            let count = pieces.compiles.len().min(self.runner.width());
            let helpers = Vec::from_iter((1..count).map(|_| threads.spawn(work)));
            let own = work();
            Vec::from_iter(helpers.into_iter().flat_map(|it| it.join().unwrap()).chain(own))
        });
        all.sort_by_key(|(at, _)| *at);
        all.into_iter().map(|(_, compiled)| compiled).collect()
    }

    fn join(
        &self,
        whole: &Invocation,
        pieces: Pieces,
        all: Vec<Compiled>,
        adapt: &dyn Fn(Invocation) -> Invocation,
    ) -> Served {
        let mut served = Served::leaving(Rest::Exit(all.first().map_or(0, |it| it.status)));
        for ((call, scratch), compiled) in pieces.compiles.into_iter().zip(all) {
            if let Some(why) = &compiled.doubt {
                self.notes.notify(Event::Note(&format!(
                    "{}: the result is not cached: {why}",
                    call.source
                )));
            }
            let is_cuda = call.is_nvcc || call.line.gpu_language() == Some(Language::Cuda);
            if is_cuda && compiled.status == 0 && call.line.goal() != Goal::DeviceLink {
                served
                    .device_code
                    .push((call.source.clone(), self.context.env.cwd.join(&call.output)));
            }
            let outcome = compiled.steps.iter().map(|(_, outcome)| *outcome).max();
            let source = self.context.env.absolute(&call.source);
            served.sources.extend(outcome.filter(|_| compiled.status == 0).map(|it| (source, it)));
            served.add(compiled, scratch);
        }
        if let Some(args) = pieces.link {
            served.appetite = Some(appetite(whole.compiler.file_name().unwrap_or_default(), &args));
            served.reply.rest =
                Rest::Link(self.link_device_code(whole, &args, &mut served, adapt).unwrap_or(args));
        }
        if whole.is_nvcc && served.folders.len() + usize::from(served.appetite.is_some()) > 1 {
            served.reply.stderr =
                without_repeated_remarks(&served.reply.stderr, served.appetite.is_some());
        }
        served
    }

    /// Returns the arguments of the link that remains. After any trouble, nvcc does both.
    fn link_device_code(
        &self,
        whole: &Invocation,
        args: &[String],
        served: &mut Served,
        adapt: &dyn Fn(Invocation) -> Invocation,
    ) -> Option<Vec<String>> {
        let env = &self.context.env;
        let link = Invocation::parse(&[&[whole.compiler.to_string()], args].concat(), env).ok()?;
        let device = DeviceLink::before(&link, &served.folders, env, adapt)?;
        let compiled = one_file::compile(self, &device.call, &device.scratch).ok()?;
        let rest = (compiled.status == 0).then(|| device.rest_of(&link))?;
        served.add(compiled, device.scratch);
        Some(rest)
    }

    fn decline(&self, whole: &Invocation, why: &str) -> Served {
        let (cwd, line) = (&self.context.env.cwd, &whole.line);
        let source = line.operands().into_iter().find(|operand| is_source(operand));
        let program = whole.compiler.file_name().unwrap_or_default();
        let subject = source.or(line.last("-o")).unwrap_or(program);
        self.notes.notify(Event::Note(&format!("{subject}: the compiler runs alone: {why}")));
        let compiles_only = whole.is_nvcc && matches!(line.goal(), Goal::Object | Goal::Code);
        let output = line.last("-o").map(|output| cwd.join(output)).filter(|_| compiles_only);
        Served {
            is_missed: source.is_some() && line.goal() > Goal::Syntax,
            appetite: whole.is_plain_work(cwd).then(|| appetite(program, &whole.args)),
            device_code: Vec::from_iter(source.map(String::from).zip(output)),
            ..Served::leaving(Rest::Compile)
        }
    }
}

/// nvcc remarks on its options once for a whole call. Where it is to link, it has yet to.
fn without_repeated_remarks(log: &str, will_link: bool) -> String {
    let mut said = HashSet::new();
    let is_new = |line: &&str| {
        !line.starts_with("nvcc warning") || !will_link && said.insert(line.to_string())
    };
    log.split_inclusive('\n').filter(is_new).collect()
}
