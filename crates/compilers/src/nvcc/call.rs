//! An nvcc command line, with its file names and macros replaced by placeholders. So calls that
//! differ only in those share one dry run, and no such name ever meets the shell that nvcc uses.

use camino::Utf8Path;

use super::Understood;
use crate::options::{self, Line, Role, nvcc_list};
use crate::render;

/// Starts every placeholder.
pub const MARK: &str = "__gpukiln_";
/// The folder for intermediate files.
pub const KEEP: &str = "__gpukiln_keep";
/// The stems of the source and of the output, after which nvcc names those files.
pub const SOURCE: &str = "__gpukiln_source";
pub const OUTPUT: &str = "__gpukiln_output";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// From a CUDA source to an object, PTX, a cubin or a fatbin.
    Compile,
    DeviceLink,
}

#[derive(Debug)]
pub struct Call {
    pub goal: Goal,
    /// The arguments of the dry run.
    pub template: Vec<String>,
    /// Empty for a device link.
    pub source: String,
    pub output: String,
    /// Its architectures are those of this machine's GPUs, which a remembered plan would outlive.
    pub is_native: bool,
    /// What the numbered placeholders stand for.
    values: Vec<String>,
}

/// The option, old prefix and new prefix of a word such as `-ffile-prefix-map=OLD=NEW`.
pub fn prefix_map(word: &str) -> Option<(&str, &str, &str)> {
    let (option, map) = word.split_once('=')?;
    let (old, new) = map.rsplit_once('=')?;
    matches!(option, "-ffile-prefix-map" | "-fdebug-prefix-map").then_some((option, old, new))
}

/// Whether a word of the listing is one of the call's own values, such as an object to link.
pub fn is_placeholder(word: &str) -> bool {
    word.strip_prefix(MARK).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

impl Call {
    pub fn new(line: &Line) -> Understood<Self> {
        // The host compiler runs where nvcc would, so its options keep their meaning.
        if let Some(arg) = line.all().find(|arg| !arg.is_accounted_for() && !arg.program.is_hosts())
        {
            return Err(format!("`{}` is not split", arg.text()));
        }
        let mut call = Self {
            goal: match line.goal() {
                options::Goal::Object | options::Goal::Code => Goal::Compile,
                options::Goal::DeviceLink => Goal::DeviceLink,
                _ => return Err("it neither compiles nor device-links".into()),
            },
            template: ["--dryrun", "--keep", "--keep-dir", KEEP].map(String::from).into(),
            source: String::new(),
            output: line.last("-o").unwrap_or_default().into(),
            is_native: line.last("-arch") == Some("native"),
            values: vec![],
        };
        for arg in line.own() {
            match (arg.role, arg.name) {
                // Something of ours takes the place of these.
                (Role::Operand | Role::Output | Role::Depfile, _) | (_, "-t" | "-objtemp") => {}
                (Role::Macro | Role::IncludeDir | Role::ForcedInclude | Role::LibraryDir, name) => {
                    call.add_names(name, &arg.value);
                }
                (_, "-Xcompiler") => call.add_host_options(&arg.value),
                _ => call.template.extend_from_slice(&arg.words),
            }
        }
        call.add_files(&line.operands())?;
        Ok(call)
    }

    fn add(&mut self, option: &str, value: String) {
        self.template.extend([option.to_owned(), value]);
    }

    fn placeholder(&mut self, value: impl Into<String>) -> String {
        self.values.push(value.into());
        format!("{MARK}{}_", self.values.len() - 1)
    }

    fn add_names(&mut self, option: &str, list: &str) {
        let Some(names) = nvcc_list(list) else { return self.add(option, list.into()) };
        for name in names {
            let placeholder = self.placeholder(name);
            self.add(option, placeholder);
        }
    }

    /// nvcc asks the host compiler about itself with these options, so they have to be the real
    /// ones. Only the folder in a prefix map can hide.
    fn add_host_options(&mut self, list: &str) {
        let items = nvcc_list(list).unwrap_or_default();
        let map = if let [item] = &items[..] { prefix_map(item) } else { None };
        let list = match map {
            Some((option, old, new)) if render::quote(list) == list => {
                format!("{option}={}={new}", self.placeholder(old))
            }
            _ => list.into(),
        };
        self.add("-Xcompiler", list);
    }

    fn add_files(&mut self, files: &[&str]) -> Understood<()> {
        // nvcc goes by a file's extension, unless `-x` says otherwise.
        let extension = |file: &str| {
            let extension = Utf8Path::new(file).extension().unwrap_or_default();
            let is_plain = !extension.is_empty() && extension.chars().all(char::is_alphanumeric);
            if is_plain { format!(".{extension}") } else { String::new() }
        };
        match (self.goal, files) {
            (Goal::Compile, [source]) => {
                self.source = (*source).into();
                self.template.push(format!("{SOURCE}{}", extension(source)));
            }
            (Goal::Compile, _) => {
                return Err(format!("it names {} files: `{}`", files.len(), files.join("`, `")));
            }
            (Goal::DeviceLink, _) => {
                for file in files {
                    let extension = extension(file);
                    let stem = self.placeholder(&file[..file.len() - extension.len()]);
                    self.template.push(stem + &extension);
                }
            }
        }
        if self.output.is_empty() {
            return Err("it has no `-o`".into());
        }
        self.add("-o", OUTPUT.into());
        Ok(())
    }

    /// What it defines with `-D`.
    pub fn macros(&self) -> impl Iterator<Item = String> {
        self.template.windows(2).filter(|pair| pair[0] == "-D").map(|pair| self.fill(&pair[1]))
    }

    /// A word of the listing, with the numbered placeholders filled in.
    pub fn fill(&self, word: &str) -> String {
        let mut pieces = word.split(MARK);
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let value = piece.split_once('_').and_then(|(number, rest)| {
                Some([self.values.get(number.parse::<usize>().ok()?)?.as_str(), rest])
            });
            filled.extend(value.unwrap_or([MARK, piece]));
        }
        filled
    }
}
