//! Splits an nvcc call into nvcc's own steps, so that they run side by side, are cached one by
//! one, and give the same bytes wherever they run.
//!
//! A [`Call`] is the command line with its names taken out. `nvcc --dryrun` turns that into a
//! [`Listing`], from which `compile_steps` or `link_steps` makes steps. Whatever one of them does
//! not understand is left to nvcc whole.

mod call;
mod compile_steps;
mod header_rule;
mod host_half;
mod link_steps;
mod listing;
mod markers;
mod module_id;
mod share;
mod splitting;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use camino::Utf8PathBuf;
use gpukiln_base::{Digest, Fingerprint, Probes, Question, Result};
use gpukiln_engine::{Command, Roots, Step, Tool};
use indexmap::{IndexMap, IndexSet};

use self::call::{Call, Goal, KEEP};
pub use self::header_rule::depfile;
use self::host_half::{Embedding, HostUse};
use self::listing::{Listing, Stage};
pub use self::share::CiccClass;
use self::splitting::Splitting;
use crate::options::{Driver, Line, Program};
use crate::substitution::{Split, Understood};

/// What it takes to split the calls of one nvcc.
pub struct Splitter<'a> {
    pub nvcc: &'a Arc<Tool>,
    /// The compiler that `-ccbin` names.
    pub host: &'a Arc<Tool>,
    pub probes: &'a Probes,
    pub roots: &'a Roots,
    /// Those of its release.
    pub classes: &'a [CiccClass],
    pub shortcuts: Shortcuts,
    /// Gives each preprocessing step the list of files that [`depfile`] takes.
    pub lists_headers: bool,
}

/// Ways to do less than nvcc. None of them changes a byte of a result.
#[derive(Clone, Copy, Debug)]
pub struct Shortcuts {
    pub shares_cicc: bool,
    pub reuses_host_half: bool,
}

impl Default for Shortcuts {
    fn default() -> Self {
        Self { shares_cicc: true, reuses_host_half: true }
    }
}

impl Shortcuts {
    /// The flag and the variable of each that is turned off.
    pub fn switches(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let all = [
            (self.shares_cicc, ("--no-shared-cicc", "GPUKILN_NO_SHARED_CICC")),
            (self.reuses_host_half, ("--no-host-reuse", "GPUKILN_NO_HOST_REUSE")),
        ];
        all.into_iter().filter_map(|(is_on, names)| (!is_on).then_some(names))
    }
}

/// By the arguments and variables of the dry run.
type Listings = IndexMap<Vec<String>, Understood<Listing>>;

/// Replaces each step that runs `splitter.nvcc` with nvcc's own steps. The last of those has the
/// step's output, and the last command its id. The digest stands for how the calls were split,
/// wherever the tools lie.
pub fn split(steps: Vec<Step>, splitter: &Splitter<'_>) -> Result<(Split, Digest)> {
    let mut listings = Listings::new();
    let lament =
        |calls: &str| format!("nvcc runs whole for {calls}, which is slower and not reproducible");
    let split = Split::of(steps, splitter.nvcc, lament, |step, command, warnings| {
        splitter.steps_of(step, command, &mut listings, warnings)
    })?;
    Ok((split, splitter.method_of(&listings)))
}

impl Splitter<'_> {
    fn steps_of(
        &self,
        step: &Step,
        command: &Command,
        listings: &mut Listings,
        warnings: &mut IndexSet<String>,
    ) -> Result<Understood<Vec<Step>>> {
        let cwd = self.roots.absolute(command.cwd.as_deref().unwrap_or("".as_ref()));
        let line = Line::parse(Program::Nvcc, command.argv().skip(1), &cwd);
        // nvcc's own are read now, before any step has run. Its tools run in another folder.
        let is_out_of_reach = |(reader, file): &&(Program, Utf8PathBuf)| match reader {
            Program::Nvcc => self.roots.is_built(file),
            other => !other.is_hosts(),
        };
        if let Some((_, file)) = line.response_files.iter().find(is_out_of_reach) {
            return Ok(Err(format!("it takes options from {}", self.roots.spelling(file))));
        }
        let call = match Call::new(&line) {
            Ok(call) => call,
            Err(reason) => return Ok(Err(reason)),
        };
        let variables = command.env.iter().flat_map(|(name, value)| [name, value]);
        let key: Vec<String> = call.template.iter().chain(variables).cloned().collect();
        if !listings.contains_key(&key) {
            let listing = self.dry_run(&call, command)?;
            let listing = listing.map(|it| Listing { host_use: HostUse::of(&it, &cwd), ..it });
            warnings.extend(listing.iter().flat_map(|listing| listing.warnings.clone()));
            listings.insert(key.clone(), listing);
        }
        let listing = listings[&key].as_ref().map_err(String::clone);
        Ok(listing.and_then(|listing| self.assemble(step, command, &call, listing)))
    }

    fn method_of(&self, listings: &Listings) -> Digest {
        let mut hash = Fingerprint::default();
        hash.add(env!("CARGO_PKG_VERSION")).add(module_id::REVISION).add_value(&self.classes);
        hash.add_all(self.shortcuts.switches().map(|(flag, _)| flag));
        for line in listings.values().flatten().flat_map(|listing| &listing.lines) {
            hash.add(line.tool.identity.as_bytes())
                .add(&*self.roots.to_stable(line.tool.path.as_str()));
            hash.add_all(line.args.iter().map(|arg| self.roots.to_stable(arg).into_owned()));
        }
        hash.finish()
    }

    fn dry_run(&self, call: &Call, command: &Command) -> Result<Understood<Listing>> {
        let program = &self.nvcc.path;
        let [nvcc, host] = [program, &self.host.path].map(|it| Driver::of(it, self.probes));
        let question = Question { program, args: &call.template, env: &command.env, stdin: "" };
        let answer = if nvcc.is_some() && host.is_some() && !call.is_native {
            self.probes
                .ask(question, &[&program.with_file_name("nvcc.profile"), &self.host.path])?
        } else {
            // A wrapper may say something else each time, for any reason.
            let all = command.ambient.iter().chain(&*command.env);
            let env = &all.map(|(name, value)| (name.clone(), value.clone())).collect();
            Question { env, ..question }.ask()?
        };
        Ok(if answer.success {
            let text = answer.stderr + &answer.stdout;
            let listing = Listing::parse(&text, &command.env, self.nvcc, self.host);
            listing.map(|listing| Listing {
                host,
                empty_fatbin: self.empty_fatbin(&listing),
                ..listing
            })
        } else {
            Err("`nvcc --dryrun` failed".into())
        })
    }

    fn empty_fatbin(&self, listing: &Listing) -> Option<Embedding> {
        let line = listing.lines.iter().find(|line| line.stage == Stage::Fatbinary)?;
        line.value("--embedded-fatbin").filter(|_| self.shortcuts.reuses_host_half)?;
        let options = line.args.iter().filter(|arg| !arg.contains(KEEP)).cloned();
        let args = &Vec::from_iter(options.chain(["--embedded-fatbin=/dev/stdout".into()]));
        let question = Question { program: &line.tool.path, args, env: &listing.env, stdin: "" };
        Embedding::parse(&self.probes.ask(question, &[]).ok().filter(|it| it.success)?.stdout)
    }

    fn assemble(
        &self,
        step: &Step,
        command: &Command,
        call: &Call,
        listing: &Listing,
    ) -> Understood<Vec<Step>> {
        let splitting = Splitting::new(step, command, call, listing, self.roots)?;
        match call.goal {
            Goal::Compile => compile_steps::steps(splitting, self),
            Goal::DeviceLink => link_steps::steps(splitting),
        }
    }
}
