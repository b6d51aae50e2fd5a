//! Reads the command lines of compilers, by one table of options for each tool.
//!
//! A [`Line`] has every option with its [`Role`], whatever its spelling, and whether it stood on the
//! line, in a response file, or in a list for a tool behind the driver. A word that no table has is
//! [`Role::Unknown`], and nothing is assumed of it.

mod driver;
mod for_clang;
mod gcc_table;
mod notation;
mod nvcc_table;
mod quoting;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

pub use self::driver::Driver;
pub use self::for_clang::for_clang;
pub use self::gcc_table::is_source;
use self::notation::Table;
pub use self::quoting::{gcc_words, host_words, nvcc_list};
use crate::Language;

/// As deep as GCC follows response files, and far deeper than any build nests them.
const MOST_RESPONSE_FILES: usize = 2000;

/// A program that has options of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    Nvcc,
    /// The driver of GCC or Clang, also where it is nvcc's host compiler.
    Gcc,
    Preprocessor,
    /// What `-Xclang` reaches.
    ClangFrontEnd,
    Assembler,
    Linker,
    Cudafe,
    Cicc,
    Ptxas,
    Nvlink,
    Fatbinary,
}

/// What a call makes. Of several, the first in this order wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// Preprocessed text, a list of headers, or an answer about the compiler itself.
    Text,
    /// Nothing but diagnostics.
    Syntax,
    DeviceLink,
    /// Assembly, PTX, a cubin or a fatbin.
    Code,
    Object,
    Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A file to compile or link.
    Operand,
    /// Changes what the output holds or what is said, and nothing else.
    Plain,
    /// Like `Plain`, but the output may then depend on the folder in which it was made.
    RecordsFolder,
    Goal(Goal),
    Output,
    Language,
    /// Asks for a depfile beside the output, or says what goes in it.
    Depfile,
    Macro,
    IncludeDir,
    ForcedInclude,
    LibraryDir,
    Library,
    /// Its value is options for that program, one word or a list.
    PassOn(Program),
    /// Its value names response files. It is left in a line only if one could not be read.
    ResponseFile,
    /// Reads or writes files that no tool lists, so only watching tells what a call did.
    OtherFiles,
    /// No two runs are alike, or the call does more than make files.
    Erratic,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Arg {
    pub program: Program,
    /// The first spelling in its table's row. Empty for an operand or an unknown option.
    pub name: &'static str,
    pub role: Role,
    /// An operand is its own value.
    pub value: String,
    /// As it was written.
    pub words: Vec<String>,
}

#[derive(Debug)]
pub struct Line {
    pub driver: Program,
    /// The driver's own come first, in their order.
    args: Vec<Arg>,
    /// Each with the program that reads it.
    pub response_files: Vec<(Program, Utf8PathBuf)>,
}

impl Line {
    /// `args` follow the name of `driver`, which runs in `cwd`.
    pub fn parse<'a>(
        driver: Program,
        args: impl IntoIterator<Item = &'a str>,
        cwd: &Utf8Path,
    ) -> Self {
        let mut line = Self { driver, args: vec![], response_files: vec![] };
        // A program hands words only to those after it in the order of `Program`.
        let mut waiting = BTreeMap::from([(driver, args.into_iter().map(String::from).collect())]);
        while let Some((program, words)) = waiting.pop_first() {
            line.read(program, words, cwd, &mut waiting);
        }
        line
    }

    pub fn of(driver: Program, args: &[String], cwd: &Utf8Path) -> Self {
        Self::parse(driver, args.iter().map(String::as_str), cwd)
    }

    fn read(
        &mut self,
        program: Program,
        mut words: Vec<String>,
        cwd: &Utf8Path,
        waiting: &mut BTreeMap<Program, Vec<String>>,
    ) {
        let (table, start) = (program.table(), self.args.len());
        words.reverse();
        while let Some(word) = words.pop() {
            let arg = table.read(program, word, || words.pop());
            match arg.role {
                Role::ResponseFile if let Some(inner) = self.expand(&arg, cwd) => {
                    words.extend(inner.into_iter().rev());
                    continue;
                }
                Role::PassOn(inner) => waiting.entry(inner).or_default().extend(arg.passed_words()),
                _ => {}
            }
            self.args.push(arg);
        }
        let own = &mut self.args[start..];
        if own.iter().any(|arg| nvcc_table::FORWARDING.contains(&arg.name)) {
            for arg in own.iter_mut().filter(|arg| arg.role == Role::Unknown) {
                arg.role = Role::PassOn(Program::Gcc);
                waiting.entry(Program::Gcc).or_default().extend_from_slice(&arg.words);
            }
        }
    }

    fn expand(&mut self, arg: &Arg, cwd: &Utf8Path) -> Option<Vec<String>> {
        let is_nvidias = arg.name != "@";
        let names = if is_nvidias { nvcc_list(&arg.value)? } else { vec![arg.value.clone()] };
        let mut words = vec![];
        for path in names.iter().map(|name| cwd.join(name)) {
            // A pipe would be empty by the time that the compiler reads it.
            let is_readable = path.is_file() && self.response_files.len() < MOST_RESPONSE_FILES;
            let text = is_readable.then(|| std::fs::read_to_string(&path).ok())??;
            self.response_files.push((arg.program, path));
            words.extend(match is_nvidias {
                true => quoting::nvcc_words(&text)?,
                false => quoting::gcc_words(&text),
            });
        }
        Some(words)
    }

    /// The options of the driver and of all the programs behind it.
    pub fn all(&self) -> impl Iterator<Item = &Arg> {
        self.args.iter()
    }

    /// Those that the driver itself reads.
    pub fn own(&self) -> impl Iterator<Item = &Arg> {
        self.all().take_while(|arg| arg.program == self.driver)
    }

    /// The values of every option in this role, whichever program gets it.
    pub fn values(&self, role: Role) -> impl Iterator<Item = &str> {
        self.all().filter(move |arg| arg.role == role).map(|arg| arg.value.as_str())
    }

    /// Like [`Self::values`], of the options with these names.
    pub fn named(&self, names: &[&str]) -> impl Iterator<Item = &str> {
        self.all().filter(|arg| names.contains(&arg.name)).map(|arg| arg.value.as_str())
    }

    /// The value that counts, of one of the driver's options.
    pub fn last(&self, name: &str) -> Option<&str> {
        self.own().filter(|arg| arg.name == name).last().map(|arg| arg.value.as_str())
    }

    pub fn operands(&self) -> Vec<&str> {
        let operands = self.own().filter(|arg| arg.role == Role::Operand);
        operands.map(|arg| arg.value.as_str()).collect()
    }

    /// The option that decides what the call makes. Without one, it links.
    pub fn goal_option(&self) -> Option<(Goal, &'static str)> {
        let goals = self.own().filter_map(|arg| match arg.role {
            Role::Goal(goal) => Some((goal, arg.name)),
            _ => None,
        });
        goals.min()
    }

    pub fn goal(&self) -> Goal {
        self.goal_option().map_or(Goal::Link, |(goal, _)| goal)
    }

    /// The language of a GCC or Clang line whose source is CUDA or HIP.
    pub fn gpu_language(&self) -> Option<Language> {
        match self.last("-x") {
            Some("cu") => Some(Language::Cuda),
            Some(name) => name.parse().ok().filter(|it: &Language| it.is_for_gpus()),
            None => {
                let mut languages =
                    self.operands().into_iter().map(|it| Language::of_file(it.as_ref()));
                languages.find_map(|language| language.filter(|it| it.is_for_gpus()))
            }
        }
    }

    /// The first option of whose effects the tables cannot give a full account.
    pub fn unaccounted(&self) -> Option<&Arg> {
        self.all().find(|arg| !arg.is_accounted_for())
    }
}

impl Arg {
    pub fn is_accounted_for(&self) -> bool {
        match self.role {
            Role::ResponseFile | Role::OtherFiles | Role::Erratic | Role::Unknown => false,
            // To any other program, a bare word is the value of an option that we do not know.
            Role::Operand => matches!(self.program, Program::Nvcc | Program::Gcc | Program::Linker),
            _ => true,
        }
    }

    /// As a message shows it.
    pub fn text(&self) -> String {
        self.words.join(" ")
    }

    /// What a `PassOn` option hands over.
    pub fn passed_words(&self) -> Vec<String> {
        match self.program {
            Program::Nvcc if self.name.is_empty() => self.words.clone(),
            Program::Nvcc => host_words(&self.value),
            _ if self.name.ends_with(',') => self.value.split(',').map(String::from).collect(),
            _ => vec![self.value.clone()],
        }
    }
}

impl Program {
    /// Whether it is the host compiler, or one that that starts.
    pub fn is_hosts(self) -> bool {
        (Self::Gcc..=Self::Linker).contains(&self)
    }

    fn table(self) -> &'static Table {
        match self {
            Self::Nvcc => &nvcc_table::NVCC,
            Self::Gcc => &gcc_table::DRIVER,
            Self::Preprocessor => &gcc_table::PREPROCESSOR,
            Self::ClangFrontEnd => &gcc_table::CLANG_FRONT_END,
            Self::Assembler => &gcc_table::ASSEMBLER,
            Self::Linker => &gcc_table::LINKER,
            Self::Cudafe | Self::Cicc => &nvcc_table::FRONT_END,
            Self::Ptxas => &nvcc_table::PTXAS,
            Self::Nvlink => &nvcc_table::NVLINK,
            Self::Fatbinary => &nvcc_table::FATBINARY,
        }
    }
}
