//! A planned command's arguments, with what belongs to this machine traded for variables.

use camino::Utf8Path;
use gpukiln_compilers::{link_name, render};
use gpukiln_engine::roots;
use gpukiln_toolchains::Setup;

use super::places::Places;
use super::tools_mk::Supplies;
use crate::plan::Plan;

#[derive(Clone, PartialEq)]
enum Word {
    Planned(String),
    /// Already in make's syntax.
    Make(String),
}

pub struct Line(Vec<Word>);

impl Line {
    pub fn new(args: &[String]) -> Self {
        Self(args.iter().cloned().map(Word::Planned).collect())
    }

    /// Puts `text` in place of the last run of these words. Returns whether there was one.
    pub fn replace(&mut self, run: &[impl AsRef<str>], text: Option<&str>) -> bool {
        let is_run = |words: &[Word]| {
            let mut pairs = words.iter().zip(run);
            pairs.all(|(word, wanted)| matches!(word, Word::Planned(it) if it == wanted.as_ref()))
        };
        let start = (!run.is_empty()).then(|| self.0.windows(run.len()).rposition(is_run));
        let Some(start) = start.flatten() else { return false };
        self.0.splice(start..start + run.len(), text.map(|text| Word::Make(text.to_owned())));
        true
    }

    pub fn remove(&mut self, run: &[impl AsRef<str>]) -> bool {
        self.replace(run, None)
    }

    /// Like [`Self::replace`], for words that may have gone through nvcc to its host compiler.
    pub fn replace_host(&mut self, run: &[String], text: Option<&str>) -> bool {
        let wrapped: Vec<String> = run.iter().flat_map(|word| render::through_nvcc(word)).collect();
        self.replace(&wrapped, text) || self.replace(run, text)
    }

    /// Takes out what the Makefile's user chooses, or what another compiler might not know.
    /// `ambient` is the variable whose flags a system toolchain took from this environment.
    pub fn free_compile(&mut self, setup: &Setup, plan: &Plan, ambient: &[&str]) {
        let toolchain = &setup.toolchain;
        if self.remove(&["-ccbin", toolchain.cxx.path.as_str()]) {
            self.replace_host(&toolchain.cxx.args, None);
        }
        for (option, root) in
            toolchain.prefix_map.iter().flat_map(|it| plan.roots.all().iter().map(move |r| (it, r)))
        {
            let stable = if root.stable == roots::PROJECT { "." } else { &root.stable };
            self.replace_host(&[format!("{option}={}={stable}", root.real)], None);
        }
        self.replace_host(toolchain.keep_header_paths.as_slice(), None);
        self.remove_ambient(setup, ambient);
    }

    pub fn free_includes(&mut self, supplies: &Supplies) {
        for (variable, dirs) in supplies.includes() {
            let mut text = Some(format!("$({variable})"));
            for dir in dirs {
                if self.replace_host(&["-isystem".into(), dir.to_string()], text.as_deref()) {
                    text = None;
                }
            }
        }
    }

    pub fn free_link(&mut self, setup: &Setup, supplies: &Supplies) {
        self.remove(&setup.toolchain.link_flags);
        self.remove_ambient(setup, &["LDFLAGS"]);
        for library in &supplies.libraries {
            let mut text = Some(format!("$({}_LIBS)", library.stem));
            for file in library.files.iter().rev() {
                if self.replace(&[file], text.as_deref()) {
                    text = None;
                }
            }
        }
        let dirs = supplies.library_dirs.iter();
        for dir in dirs.clone() {
            self.remove(&[format!("-L{dir}")]);
            self.remove(&render::to_linker("-rpath-link", dir.as_str()));
        }
        let toolkit = setup.toolchain.cuda.as_ref().map(|cuda| &cuda.root);
        let is_searched = |path: &Utf8Path| {
            dirs.clone().any(|dir| path.parent() == Some(dir))
                || toolkit.is_some_and(|root| path.starts_with(root))
        };
        for word in &mut self.0 {
            let Word::Planned(text) = word else { continue };
            let path = Utf8Path::new(text);
            if let Some(name) = path.file_name().and_then(link_name).filter(|_| is_searched(path)) {
                *text = format!("-l{name}");
            } else if text == "-lgomp" {
                // Each compiler then links the runtime that it compiled for.
                *text = "-fopenmp".into();
            }
        }
    }

    fn remove_ambient(&mut self, setup: &Setup, variables: &[&str]) {
        variables.iter().for_each(|name| _ = self.replace_host(&setup.ambient(name), None));
    }

    pub fn words(&self, places: &Places) -> Vec<String> {
        let words = self.0.iter().map(|word| match word {
            Word::Planned(text) => places.word(text),
            Word::Make(text) => text.clone(),
        });
        words.collect()
    }
}
