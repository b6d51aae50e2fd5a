//! Puts included files in place of their `#include` lines. Conditions are left for the OpenCL
//! compiler, which alone knows the macros of the device and of the program's build options.
//!
//! A guarded file is left out where that compiler is sure to have read it already. The exported
//! Makefile's `embed.awk` does the same.

use std::rc::Rc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Result, files, text};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernel_text::{Directive, KernelText, Line};

/// As in GCC and Clang.
const MAX_DEPTH: usize = 200;
const MAX_INCLUDES: usize = 50_000;
const MAX_BYTES: usize = 64 << 20;

pub struct Inlined {
    pub text: Vec<u8>,
    /// The files that were read or looked for.
    pub consulted: Vec<Utf8PathBuf>,
}

pub fn inline(root: &Utf8Path, include_dirs: &[Utf8PathBuf], kernel: &Utf8Path) -> Result<Inlined> {
    let mut inliner = Inliner {
        root,
        include_dirs,
        parsed: FxHashMap::default(),
        open: vec![],
        includes: 0,
        macros: Macros::default(),
        consulted: IndexSet::new(),
        text: vec![],
    };
    let text = inliner.read(kernel)?;
    inliner.inline(kernel, &text)?;
    Ok(Inlined { text: inliner.text, consulted: Vec::from_iter(inliner.consulted) })
}

struct Inliner<'a> {
    root: &'a Utf8Path,
    include_dirs: &'a [Utf8PathBuf],
    parsed: FxHashMap<Utf8PathBuf, Rc<KernelText>>,
    open: Vec<Utf8PathBuf>,
    includes: usize,
    macros: Macros,
    consulted: IndexSet<Utf8PathBuf>,
    text: Vec<u8>,
}

impl Inliner<'_> {
    fn read(&mut self, file: &Utf8Path) -> Result<Rc<KernelText>> {
        if !self.parsed.contains_key(file) {
            let bytes = text::read_plain(&self.root.join(file)).cannot("read", file)?;
            self.parsed.insert(file.to_owned(), Rc::new(KernelText::parse(&bytes)));
        }
        Ok(self.parsed[file].clone())
    }

    fn inline(&mut self, file: &Utf8Path, text: &KernelText) -> Result<()> {
        self.open.push(file.to_owned());
        self.check_limits()?;
        // Passing a guard or not, the compiler has read the file by its end, unless something else
        // can set that macro.
        let is_sure = guards(text).all(|guard| self.macros.is_only_for(guard, file));
        if !is_sure {
            self.macros.enter_branch();
        }
        if let Some(once) = &text.once {
            self.text.extend(format!("#ifndef {once}\n").bytes());
        }
        if text.once.is_some() || self.open.len() > 1 {
            self.mark(1, file);
        }
        for (index, line) in text.lines.iter().enumerate() {
            match (&line.directive, &text.once) {
                (Directive::Include { name, is_quoted }, _)
                    if let Some(included) = self.resolve(name, is_quoted.then_some(file)) =>
                {
                    self.replace(line, index, file, |inliner| inliner.include(&included))?;
                }
                (Directive::Once, Some(once)) => self.replace(line, index, file, |inliner| {
                    inliner.macros.define(once, file);
                    inliner.text.extend(format!("#define {once}\n").bytes());
                    Ok(())
                })?,
                (directive, _) => {
                    self.macros.follow(directive, file);
                    self.text.extend_from_slice(&line.bytes);
                }
            }
        }
        self.text.extend(if text.once.is_some() { "\n#endif\n" } else { "" }.bytes());
        if !is_sure {
            self.macros.leave_branch();
            text.guard.iter().for_each(|guard| self.macros.define(guard, file));
        }
        self.open.pop();
        Ok(())
    }

    fn include(&mut self, file: &Utf8Path) -> Result<()> {
        let text = self.read(file)?;
        // A file that includes itself relies on a guard.
        let is_open = self.open.iter().any(|open| open == file);
        if is_open || guards(&text).any(|guard| self.macros.is_set(guard)) {
            return Ok(());
        }
        self.includes += 1;
        self.inline(file, &text)
    }

    /// Puts what `write` gives in place of a line, and keeps the comments and line numbers around it.
    fn replace(
        &mut self,
        line: &Line,
        index: usize,
        file: &Utf8Path,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let length = self.text.len();
        self.text.extend(if line.starts_in_comment { "*/\n" } else { "" }.bytes());
        write(self)?;
        if self.text.len() > length {
            self.mark(index + 2 - usize::from(line.ends_in_comment), file);
        } else if !line.ends_in_comment {
            self.text.push(b'\n');
        }
        self.text.extend(if line.ends_in_comment { "/*\n" } else { "" }.bytes());
        Ok(())
    }

    /// The file that an `#include` names, if it is one of the project's.
    fn resolve(&mut self, name: &str, beside: Option<&Utf8Path>) -> Option<Utf8PathBuf> {
        let dirs = beside.and_then(Utf8Path::parent).into_iter();
        let dirs = dirs.chain(self.include_dirs.iter().map(AsRef::as_ref));
        dirs.map(|dir| files::normalize(&dir.join(name))).find(|candidate| {
            self.consulted.insert(candidate.clone());
            self.parsed.contains_key(candidate) || self.root.join(candidate).is_file()
        })
    }

    /// Keeps the driver's messages pointing at the right line, by a name that holds no folder.
    fn mark(&mut self, line: usize, file: &Utf8Path) {
        if self.text.last().is_some_and(|&byte| byte != b'\n') {
            self.text.push(b'\n');
        }
        let name = file.file_name().unwrap_or_default().replace(['"', '\\'], "_");
        self.text.extend(format!("#line {line} \"{name}\"\n").bytes());
    }

    fn check_limits(&self) -> Result<()> {
        let (kernel, file) = (&self.open[0], &self.open[self.open.len() - 1]);
        if self.open.len() > MAX_DEPTH {
            let message =
                format!("the includes of {kernel} are more than {MAX_DEPTH} deep at {file}");
            return Err(Error::invalid(message).hint("include more of them from the kernel itself"));
        }
        if self.includes > MAX_INCLUDES || self.text.len() > MAX_BYTES {
            return Err(Error::invalid(format!(
                "{kernel} grows beyond {MAX_INCLUDES} included files or {} MiB at {file}",
                MAX_BYTES >> 20
            ))
            .hint("give its headers `#pragma once`, and include them first outside any `#if`"));
        }
        Ok(())
    }
}

fn guards(text: &KernelText) -> impl Iterator<Item = &String> {
    text.guard.iter().chain(&text.once)
}

/// What is certain of the macros at the end of the text so far.
#[derive(Default)]
struct Macros {
    /// Those that are defined wherever the compiler gets this far.
    set: IndexSet<String>,
    /// For each open `#if`, how many were set before it.
    branches: Vec<usize>,
    /// The file that defines each. `None` for one that several do.
    definers: FxHashMap<String, Option<Utf8PathBuf>>,
    ever_undefined: FxHashSet<String>,
}

impl Macros {
    fn follow(&mut self, directive: &Directive, file: &Utf8Path) {
        match directive {
            Directive::If(_) => self.enter_branch(),
            Directive::Else => {
                self.leave_branch();
                self.enter_branch();
            }
            Directive::End => self.leave_branch(),
            Directive::Define(name) => self.define(name, file),
            Directive::Undefine(name) => _ = self.ever_undefined.insert(name.clone()),
            _ => {}
        }
    }

    fn enter_branch(&mut self) {
        self.branches.push(self.set.len());
    }

    fn leave_branch(&mut self) {
        self.set.truncate(self.branches.pop().unwrap_or(0));
    }

    fn define(&mut self, name: &str, file: &Utf8Path) {
        self.set.insert(name.to_owned());
        let definer = self.definers.entry(name.to_owned()).or_insert_with(|| Some(file.into()));
        definer.take_if(|first| first != file);
    }

    fn is_set(&self, name: &str) -> bool {
        self.set.contains(name) && !self.ever_undefined.contains(name)
    }

    fn is_only_for(&self, name: &str, file: &Utf8Path) -> bool {
        let is_own = self.definers.get(name).is_none_or(|it| it.as_deref() == Some(file));
        is_own && !self.ever_undefined.contains(name)
    }
}
