//! Brings one step up to date: from the cache if it can, and otherwise by doing it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use super::includes::{self, Places};
use super::ledger::{Seen, TICK};
use super::{Job, Runner, signature};
use crate::cache::{Blob, Stored};
use crate::depfile;
use crate::error::{Error, IoContext, Result};
use crate::event::Outcome;
use crate::files::{self, Digest, Fingerprint};
use crate::step::{Action, Command, Inspection, Reads, Step};

pub struct Executor<'a> {
    pub runner: &'a Runner,
    pub job: Job<'a>,
    /// Set when no further process should start.
    pub stop: &'a AtomicBool,
    pub on_idle: &'a dyn Fn(bool),
}

pub struct Done {
    pub outcome: Outcome,
    pub log: String,
    pub read: Vec<Seen>,
    pub written: Vec<Seen>,
    /// Nothing that it read changed while it ran, and all that it read is known.
    pub is_reliable: bool,
    pub start: Duration,
    pub time: Duration,
    pub lane: usize,
    /// What running it takes, even where it came from the cache.
    pub millis: u32,
    pub peak_memory: u64,
}

/// Keeps equal commands from running at once; the second finds the first's result in the cache.
struct Claim<'a>(&'a Runner, Digest);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let (keys, released) = &self.0.in_flight;
        keys.lock().unwrap().remove(&self.1);
        released.notify_all();
    }
}

impl Executor<'_> {
    pub fn execute(&self, step: &Step) -> Result<Done> {
        let memory = self.job.ledger.cost(&step.id).map_or(0, |(_, peak_memory)| peak_memory);
        self.perform(step, memory)
    }

    /// `memory` is what its commands are expected to need.
    fn perform(&self, step: &Step, memory: u64) -> Result<Done> {
        let Job { ledger, roots, .. } = self.job;
        let mut done = Done {
            outcome: Outcome::Written,
            log: String::new(),
            read: vec![],
            written: vec![],
            is_reliable: true,
            start: self.runner.started.elapsed(),
            time: Duration::ZERO,
            lane: 0,
            millis: 0,
            peak_memory: 0,
        };
        let mut contents = Vec::new();
        for input in &step.inputs {
            let (seen, digest) = ledger.see_again(input);
            contents.push(digest.ok_or_else(|| {
                Error::failed(format!("{input} cannot be read, and {} needs it", step.subject))
                    .at(&step.origin)
            })?);
            done.read.push(seen);
        }
        let outputs: Vec<Utf8PathBuf> =
            step.outputs.iter().map(|output| roots.absolute(output)).collect();
        outputs.iter().try_for_each(|output| files::create_parent(output))?;

        let began = self.now();
        match &step.action {
            Action::Run(command) | Action::Check(command) => {
                return self.run_cached(step, command, &contents, memory, done);
            }
            Action::Write(bytes) => files::write_atomically(&outputs[0], bytes)?,
            Action::Symlink => {
                let way = files::relative(
                    &roots.absolute(&step.inputs[0]),
                    &files::real_path(outputs[0].parent().unwrap_or(&outputs[0])),
                );
                let way = if step.inputs[0].parent() == step.outputs[0].parent() {
                    step.inputs[0].file_name().unwrap_or_default()
                } else {
                    way.as_str()
                };
                roots.clear(&step.outputs[0])?;
                std::os::unix::fs::symlink(way, &outputs[0]).cannot("create", &outputs[0])?;
            }
            Action::Task(task) => {
                let consulted = task.run(step, &roots.project).map_err(|error| {
                    if error.is_located() { error } else { error.at(&step.origin) }
                })?;
                self.note_consulted(&consulted, began, &mut done);
            }
            Action::Subbuild(subbuild) => {
                let consulted = self.run_subbuild(step, &**subbuild, &mut done)?;
                self.note_consulted(&consulted, began, &mut done);
            }
            Action::Script(script) => script.run(step, &roots.project, &mut |inner| {
                // The script may have written these an instant ago.
                inner
                    .inputs
                    .iter()
                    .filter(|input| input.starts_with(&roots.build))
                    .for_each(|input| _ = ledger.see_written(input));
                self.perform(inner, memory).map(|inner| done.absorb(inner))
            })?,
        }
        self.check_inputs(step, began, &mut done);
        self.collect_outputs(step, &mut done)?;
        Ok(done)
    }

    fn run_cached(
        &self,
        step: &Step,
        command: &Command,
        contents: &[Digest],
        memory: u64,
        mut done: Done,
    ) -> Result<Done> {
        let Job { ledger, roots, observer, .. } = self.job;
        let outputs: Vec<Utf8PathBuf> =
            step.outputs.iter().map(|output| roots.absolute(output)).collect();
        let key = signature::cache_key(step, command, contents, roots);
        let _claim = self.claim(key);
        let here = Fingerprint::default()
            .add_all(roots.all().iter().map(|root| root.real.as_str()))
            .finish();
        let fits = |stored: &Stored| {
            let is_same = |(name, digest): &(String, Option<Digest>)| {
                ledger.see((*roots.to_real(name)).as_ref()).1 == *digest
            };
            stored.location.is_none_or(|location| location == here)
                && stored.consulted.iter().all(is_same)
        };
        if let Some(stored) = self.runner.cache.restore(key, &outputs, fits) {
            for (name, digest) in &stored.consulted {
                let (seen, now) = ledger.see((*roots.to_real(name)).as_ref());
                done.is_reliable &= now == *digest;
                done.read.push(seen);
            }
            self.collect_outputs(step, &mut done)?;
            let time = self.runner.started.elapsed() - done.start;
            return Ok(Done {
                outcome: Outcome::Cached,
                log: roots.to_real(&stored.log).into(),
                time,
                millis: stored.millis,
                peak_memory: stored.peak_memory,
                ..done
            });
        }

        let began = self.now();
        let failure = self.launch(step, command, memory, &mut done)?;
        let headers = self.headers(command);
        let inspection = Inspection {
            step,
            command,
            root: &roots.project,
            headers: headers.as_deref().unwrap_or_default(),
            failure: failure.as_ref().map(Error::log),
        };
        command.guards.iter().try_for_each(|guard| guard.inspect(&inspection))?;
        let has_failed = failure.is_some();
        match (&step.action, failure) {
            (Action::Check(_), _) => {
                files::write_atomically(&outputs[0], if has_failed { "0\n" } else { "1\n" })?;
                done.log.clear();
            }
            (_, Some(failure)) => return Err(failure),
            (_, None) => self.rewrite(command, &outputs[0])?,
        }

        let mut consulted = Vec::new();
        match (&command.reads, headers) {
            (Reads::InputsOnly, _) => {}
            (Reads::Depfile(_), headers) if headers.is_some() || has_failed => {
                consulted = self.consulted(
                    step,
                    command,
                    headers.unwrap_or_default(),
                    has_failed,
                    began,
                    &mut done,
                )
            }
            _ => done.is_reliable = false,
        }
        let consulted = self.note_consulted(&consulted, began, &mut done);
        self.check_inputs(step, began, &mut done);
        let blobs = self.collect_outputs(step, &mut done)?;
        if done.is_reliable {
            let location = self.mentions_roots(&outputs).then_some(here);
            let stored = Stored {
                consulted,
                location,
                outputs: blobs,
                log: roots.to_stable(&done.log).into(),
                millis: done.millis,
                peak_memory: done.peak_memory,
            };
            self.runner.tolerate(self.runner.cache.store(key, stored, &outputs), observer);
        }
        Ok(done)
    }

    fn claim(&self, key: Digest) -> Claim<'_> {
        let (keys, released) = &self.runner.in_flight;
        let mut keys = keys.lock().unwrap();
        if keys.contains(&key) {
            (self.on_idle)(true);
            keys = released.wait_while(keys, |keys| keys.contains(&key)).unwrap();
            (self.on_idle)(false);
        }
        keys.insert(key);
        Claim(self.runner, key)
    }

    /// The time, once it is a tick past our start, so that earlier edits are plainly earlier.
    fn now(&self) -> SystemTime {
        std::thread::sleep(TICK.saturating_sub(self.runner.started.elapsed()));
        SystemTime::now()
    }

    /// The files in the command's depfile.
    fn headers(&self, command: &Command) -> Option<Vec<Utf8PathBuf>> {
        let Reads::Depfile(path) = &command.reads else { return None };
        let (roots, cwd) = (self.job.roots, command.cwd.as_deref().unwrap_or("".as_ref()));
        let names = depfile::parse(&String::from_utf8_lossy(&fs::read(roots.absolute(path)).ok()?));
        Some(names.iter().map(|name| includes::spelling(&cwd.join(name), roots)).collect())
    }

    /// The files beyond its inputs whose content, or absence, a compile's result rests on.
    fn consulted(
        &self,
        step: &Step,
        command: &Command,
        mut headers: Vec<Utf8PathBuf>,
        has_failed: bool,
        began: SystemTime,
        done: &mut Done,
    ) -> Vec<Utf8PathBuf> {
        let Job { ledger, roots, .. } = self.job;
        headers.extend(step.inputs.first().filter(|_| has_failed).cloned());
        let Places { watched, passed_over } =
            self.runner.includes.places(command, &headers, has_failed, roots);
        // A header that was read and is gone, or whose name was misread, leaves nothing to compare.
        done.is_reliable &= headers
            .iter()
            .all(|header| roots.is_immutable(header) || roots.absolute(header).exists());
        done.is_reliable &= !passed_over.iter().any(|path| ledger.changed_since(path, began));
        let mut all: Vec<Utf8PathBuf> = headers.into_iter().chain(watched).collect();
        if has_failed {
            // A check that failed may pass once anything is installed where its compiler looks.
            let given =
                command.args.iter().filter_map(|arg| arg.strip_prefix("-L")).map(Utf8PathBuf::from);
            let dirs =
                includes::search_dirs(command, roots).into_iter().filter(|dir| dir.is_absolute());
            all.extend(dirs.chain(given).chain(command.tool.library_dirs.iter().cloned()));
        }
        all.retain(|path| !roots.is_immutable(path) && !step.inputs.contains(path));
        all.sort_unstable_by(|a, b| a.as_str().cmp(b.as_str()));
        all.dedup();
        all
    }

    /// Records what these files hold. Returns that under their stable names, for the cache.
    fn note_consulted(
        &self,
        paths: &[Utf8PathBuf],
        began: SystemTime,
        done: &mut Done,
    ) -> Vec<(String, Option<Digest>)> {
        let Job { ledger, roots, .. } = self.job;
        let noted = paths.iter().map(|path| {
            let (seen, digest) = ledger.see_again(path);
            done.is_reliable &= !ledger.changed_since(path, began);
            done.read.push(seen);
            (roots.to_stable(path.as_str()).into_owned(), digest)
        });
        noted.collect()
    }

    /// An input that was touched during the run, even if it is back as it was, voids the result.
    fn check_inputs(&self, step: &Step, began: SystemTime, done: &mut Done) {
        let Job { ledger, roots, .. } = self.job;
        let is_same = |(input, seen): (&Utf8PathBuf, &Seen)| {
            ledger.see_again(input).0 == *seen
                && (roots.is_immutable(input) || !ledger.changed_since(input, began))
        };
        done.is_reliable &= step.inputs.iter().zip(&done.read).all(is_same);
    }

    fn collect_outputs(&self, step: &Step, done: &mut Done) -> Result<Vec<Blob>> {
        let blobs = step.outputs.iter().map(|output| {
            let (seen, digest) = self.job.ledger.see_written(output);
            done.written.push(seen);
            let digest = digest.ok_or_else(|| {
                Error::invalid(format!("`{}` succeeded, but did not write {output}", step.id))
                    .with_log(&done.log)
                    .at(&step.origin)
                    .hint(
                        "`outputs` must name the files that the command writes in `${gen}`; \
                         `${output}` is the first one's path",
                    )
            })?;
            let is_executable = fs::metadata(self.job.roots.absolute(output))
                .is_ok_and(|file| file.permissions().mode() & 0o100 != 0);
            Ok(Blob { digest, is_executable })
        });
        blobs.collect()
    }

    fn rewrite(&self, command: &Command, output: &Utf8Path) -> Result<()> {
        if command.rewrites.is_empty() {
            return Ok(());
        }
        let text = fs::read(output).cannot("read", output)?;
        let text = crate::nvcc::rename_in_line_markers(&text, &command.rewrites);
        fs::write(output, text).cannot("write", output)
    }

    fn mentions_roots(&self, outputs: &[Utf8PathBuf]) -> bool {
        outputs.iter().any(|output| {
            let mentions = |bytes: Vec<u8>| {
                self.job.roots.all().iter().any(|root| {
                    memchr::memmem::find(&bytes, root.real.as_str().as_bytes()).is_some()
                })
            };
            fs::read(output).map_or(true, mentions)
        })
    }
}

impl Done {
    /// Counts a command that a script ran as part of the script.
    fn absorb(&mut self, inner: Self) {
        if inner.outcome == Outcome::Ran && self.outcome != Outcome::Ran {
            (self.start, self.lane, self.time) = (inner.start, inner.lane, Duration::ZERO);
        }
        self.outcome = self.outcome.max(inner.outcome);
        self.log += &inner.log;
        self.is_reliable &= inner.is_reliable;
        self.time += inner.time;
        self.millis += inner.millis;
        self.peak_memory = self.peak_memory.max(inner.peak_memory);
    }
}
