//! Ships programs with their loader and libraries, so that they need nothing of the worker's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Probes, Question, Variables, files};
use gpukiln_engine::look::Aspect;
use gpukiln_engine::parcel::{Entry, Homebound};

/// These lie in the command's working folder.
pub const BIN: &str = "./__gpukiln_tools/bin";
const LIB: &str = "./__gpukiln_tools/lib";
const DATA: &str = "./__gpukiln_tools/share";

const ENV: &str = "/usr/bin/env";

/// The words that start a shipped program, which would itself look for its loader below `/`.
pub const LOADING: [&str; 3] = ["./__gpukiln_tools/ld.so", "--library-path", LIB];

/// The tools of one parcel.
pub struct Kit<'a> {
    cwd: &'a Utf8Path,
    tree: &'a mut BTreeMap<Utf8PathBuf, Entry>,
    probes: &'a Probes,
    /// Makes glibc's loader list a program's libraries, and not run it.
    listing_env: Variables,
    /// The files that it has taken, but for those that only start a program.
    pub questions: Vec<(Utf8PathBuf, Aspect)>,
}

impl<'a> Kit<'a> {
    /// `env` is what the programs would have here.
    pub fn new(
        cwd: &'a Utf8Path,
        tree: &'a mut BTreeMap<Utf8PathBuf, Entry>,
        probes: &'a Probes,
        env: &Variables,
    ) -> Self {
        let mut listing_env = Variables::from([("LD_TRACE_LOADED_OBJECTS".into(), "1".into())]);
        listing_env
            .extend(env.get_key_value("LD_LIBRARY_PATH").map(|(a, b)| (a.clone(), b.clone())));
        Self { cwd, tree, probes, listing_env, questions: vec![] }
    }

    /// Adds a program, and returns the words that start it with these variables and no others.
    /// Workers add their own to an action's, and some replace `PWD`.
    pub fn start(&mut self, program: &Utf8Path, env: &Variables) -> Homebound<Vec<String>> {
        // What starts the program is no part of its result.
        let questions = std::mem::take(&mut self.questions);
        let setter = self.add_program(ENV.as_ref(), "env")?;
        self.questions = questions;
        let program = self.add_program(program, program.file_name().unwrap_or_default())?;
        let variables = env.iter().map(|(name, value)| format!("{name}={value}"));
        let loading = LOADING.map(String::from);
        let setting = [setter, "-i".into(), "TMPDIR=.".into()].into_iter().chain(variables);
        Ok(loading.clone().into_iter().chain(setting).chain(loading).chain([program]).collect())
    }

    /// Returns its path on the worker.
    pub fn add_program(&mut self, program: &Utf8Path, name: &str) -> Homebound<String> {
        let unfit = || format!("{program} is not a Linux program that uses glibc's loader");
        let mut magic = [0; 4];
        let read = File::open(program).and_then(|mut file| file.read_exact(&mut magic));
        read.ok().filter(|()| magic == *b"\x7fELF").ok_or_else(unfit)?;
        let question = Question { program, args: &[], env: &self.listing_env, stdin: "" };
        let listing = self.probes.ask(question, &[]).map_err(|_| unfit())?.stdout;
        let mut has_loader = false;
        // As in `libm.so.6 => /lib/libm.so.6 (0x7f00)`. Only the loader goes by a path.
        for line in listing.lines().filter_map(|line| Some(line.trim().rsplit_once(" (0x")?.0)) {
            let (name, path) = line.split_once(" => ").unwrap_or((line, line));
            if name.starts_with('/') {
                has_loader = true;
                self.add(LOADING[0], path.as_ref(), Entry::Program)?;
            } else if path.starts_with('/') {
                self.add(&format!("{LIB}/{name}"), path.as_ref(), Entry::Program)?;
            }
        }
        let place = format!("{BIN}/{name}");
        self.add(&place, program, Entry::Program)?;
        has_loader.then_some(place).ok_or_else(unfit)
    }

    /// Puts a file where the programs are.
    pub fn add_beside(&mut self, file: &Utf8Path, name: &str) -> Homebound<()> {
        self.add(&format!("{BIN}/{name}"), file, Entry::File)
    }

    /// Puts a file at `name` below the folder for data, and returns that folder's path there.
    pub fn add_data(&mut self, file: &Utf8Path, name: &str) -> Homebound<String> {
        self.add(&format!("{DATA}/{name}"), file, Entry::File).map(|()| DATA.into())
    }

    fn add(
        &mut self,
        place: &str,
        file: &Utf8Path,
        kind: fn(Utf8PathBuf) -> Entry,
    ) -> Homebound<()> {
        let entry = kind(files::real_path(file));
        self.questions.extend((place != LOADING[0]).then(|| (file.into(), Aspect::Content)));
        match self.tree.insert(files::normalize(&self.cwd.join(place)), entry.clone()) {
            Some(other) if other != entry => Err(format!("its programs need two kinds of {file}")),
            _ => Ok(()),
        }
    }
}
