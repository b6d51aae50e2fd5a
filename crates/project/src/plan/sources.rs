//! Turns the patterns of a manifest into files, written by people or by steps.

use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Located, Pattern, Result, Text, files, suggest};
use gpukiln_toolchains::Scope;

pub struct Sources {
    pub root: Utf8PathBuf,
    /// `${gen}`.
    pub dir: Utf8PathBuf,
    /// What steps write there. Patterns match these, whether or not they exist yet.
    pub declared: Vec<Utf8PathBuf>,
}

impl Sources {
    /// A path as steps spell it: relative to the project if it is inside.
    pub fn path(&self, scope: &Scope, text: &Text) -> Result<Utf8PathBuf> {
        let path = files::normalize(scope.expand(text)?.as_ref());
        Ok(if path.starts_with(&self.dir) {
            path
        } else {
            files::normalize(path.strip_prefix(&self.root).unwrap_or(&path))
        })
    }

    pub fn pattern(&self, scope: &Scope, text: &Text) -> Result<Pattern> {
        Pattern::new(&self.root, self.path(scope, text)?.as_str())
            .map_err(|error| error.at(&text.place))
    }

    /// The files that `text` matches. That there are none is an error.
    pub fn matches(&self, pattern: &Pattern, text: &Text) -> Result<Vec<Utf8PathBuf>> {
        self.paths(pattern, text)?.into_iter().map(|path| named(path, text)).collect()
    }

    fn paths(&self, pattern: &Pattern, text: &Text) -> Result<Vec<PathBuf>> {
        let is_generated = pattern.base().starts_with(&self.dir);
        let found = match is_generated {
            true => {
                self.declared.iter().filter(|path| pattern.matches(path)).map(Into::into).collect()
            }
            false => pattern.paths(&self.root),
        };
        if !found.is_empty() {
            return Ok(found);
        }
        let hint = if is_generated {
            "in `${gen}` a pattern matches the `outputs` of generators and templates".to_owned()
        } else if self.root.join(pattern.base()).is_dir() && pattern.is_literal() {
            format!("that is a folder; write `{}/**/*.c` or the like", pattern.base())
        } else {
            self.nearest(pattern.base()).unwrap_or_else(|| {
                "patterns start at the manifest's folder, and `**` crosses folders".into()
            })
        };
        Err(text.error(format!("`{text}` matches no file")).hint(hint))
    }

    /// All files of `patterns` but those of `exclude`, each once, with the pattern that named it.
    pub fn files(
        &self,
        scope: &Scope,
        patterns: &[Text],
        exclude: &[Text],
    ) -> Result<Vec<Located<Utf8PathBuf>>> {
        let exclude =
            exclude.iter().map(|text| self.pattern(scope, text)).collect::<Result<Vec<_>>>()?;
        let mut seen = rustc_hash::FxHashSet::default();
        let mut files = Vec::new();
        for text in patterns {
            let found = self.paths(&self.pattern(scope, text)?, text)?.into_iter();
            let kept = found.filter(|path| !exclude.iter().any(|pattern| pattern.matches(path)));
            for path in kept {
                let path = named(path, text)?;
                files.extend(seen.insert(path.to_string()).then(|| text.with(path)));
            }
        }
        Ok(files)
    }

    /// A folder that must exist, unless it is one that steps fill.
    pub fn folder(&self, scope: &Scope, text: &Text) -> Result<Utf8PathBuf> {
        let path = self.path(scope, text)?;
        if path.is_absolute() || path.starts_with(&self.dir) || self.root.join(&path).is_dir() {
            return Ok(path);
        }
        let hint =
            self.nearest(&path).unwrap_or_else(|| "folders start at the manifest's own".into());
        Err(text.error(format!("there is no folder `{text}`")).hint(hint))
    }

    /// A guess at what was meant by the first part of `path` that does not exist.
    fn nearest(&self, path: &Utf8Path) -> Option<String> {
        let missing =
            path.ancestors().take_while(|ancestor| !self.root.join(ancestor).exists()).last()?;
        let siblings = self
            .root
            .join(missing.parent()?)
            .read_dir_utf8()
            .ok()?
            .flatten()
            .map(|entry| entry.file_name().to_owned());
        Some(suggest(missing.file_name()?, siblings)).filter(|hint| hint.starts_with("did you"))
    }
}

/// A file that `text` brings into the build, where commands and records must be able to name it.
pub fn named(path: PathBuf, text: &Text) -> Result<Utf8PathBuf> {
    files::utf8(path).map_err(|error| error.at(&text.place))
}
