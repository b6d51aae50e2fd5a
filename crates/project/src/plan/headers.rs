//! What a product shows to its users: public headers and defines, and other installed files.

use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Pattern, Result, Text, files};
use gpukiln_compilers::{Language, is_header};
use gpukiln_engine::{Action, Step};

use super::kind::StepKind;
use super::product::{Interface, Product};
use super::sources::named;
use super::{Content, Planner};

impl Planner<'_> {
    /// Installs the product's public headers. Returns what it and its users compile with.
    pub(super) fn plan_interface(&mut self, product: &Product) -> Result<Interface> {
        let settings = &product.settings;
        let mut interface = Interface::default();
        interface.flags.defines =
            self.scope.parse_all(&settings.public_defines)?.into_iter().collect();
        let mut public = Vec::new();
        for text in &settings.public_include {
            let folder = self.sources.folder(&self.scope, text)?;
            public.extend(
                self.headers_in(&folder, text)?
                    .into_iter()
                    .map(|file| (files::relative(&file, &folder), file, text)),
            );
            interface.flags.includes.insert(folder);
        }

        // Links in a folder of their own let users see these headers and not those beside them.
        let stage = self.build_dir().join("include").join(product.id());
        for text in &settings.public_headers {
            for (name, file) in self.placed(text)? {
                let link = StepKind::Header { product: product.id() }.step(
                    name.as_str(),
                    name.as_str(),
                    Action::Symlink,
                );
                self.plan.steps.push(Step {
                    inputs: vec![file.clone()],
                    outputs: vec![stage.join(&name)],
                    origin: text.place.clone(),
                    ..link
                });
                interface.staged.insert(stage.join(&name));
                public.push((name, file, text));
            }
        }
        interface.flags.includes.extend((!interface.staged.is_empty()).then_some(stage));

        for (name, file, text) in public.into_iter().filter(|_| product.is_installed()) {
            let place = Utf8Path::new("include").join(name);
            self.plan.header_owners.entry(place.clone()).or_default().push(product.id());
            self.install(place, Content::File(file), &text.place)?;
        }
        let public_texts = settings.public_defines.iter().chain(&settings.public_include);
        interface.staged.extend(self.part_variables.named_in(public_texts));
        interface.add(&self.interface_of(&settings.public_uses));
        Ok(interface)
    }

    /// `[install]`.
    pub(super) fn plan_extra_installs(&mut self) -> Result<()> {
        for (folder, patterns) in &self.project.manifest.install {
            let folder = self.path_below(&self.scope, folder, "the install tree")?;
            for text in patterns {
                for (name, file) in self.placed(text)? {
                    self.install(
                        files::normalize(&folder.join(name)),
                        Content::File(file),
                        &text.place,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// The files of a pattern, each with its name at the destination: its path below the pattern's
    /// first wildcard, or below `${gen}`; a file that is named outright keeps only its name.
    fn placed(&self, text: &Text) -> Result<Vec<(Utf8PathBuf, Utf8PathBuf)>> {
        let pattern = self.sources.pattern(&self.scope, text)?;
        let base = match pattern.base() {
            base if !pattern.is_literal() => base,
            base if base.starts_with(&self.sources.dir) => &self.sources.dir,
            base => base.parent().unwrap_or(base),
        };
        let files = self.sources.matches(&pattern, text)?.into_iter();
        Ok(files.map(|file| (file.strip_prefix(base).unwrap_or(&file).to_owned(), file)).collect())
    }

    /// Everything in a public folder; where sources live there too, only what looks like a header.
    fn headers_in(&self, folder: &Utf8Path, text: &Text) -> Result<Vec<Utf8PathBuf>> {
        let (root, declared) = (&self.sources.root, self.sources.declared.iter());
        let is_generated = folder.starts_with(&self.sources.dir);
        let paths: Vec<PathBuf> = match is_generated {
            true => declared.filter(|path| path.starts_with(folder)).map(Into::into).collect(),
            false => Pattern::new(root, folder.join("**").as_str())?.paths(root),
        };
        let shown = |path: &PathBuf| Utf8PathBuf::from(path.to_string_lossy().into_owned());
        let is_source = |path| Language::of_file(&shown(path)).is_some();
        let is_mixed = is_generated || folder == "." || paths.iter().any(is_source);
        let is_public = |path: &PathBuf| match is_mixed {
            true => is_header(&shown(path)),
            false => shown(path).extension() != Some("in"),
        };
        paths.into_iter().filter(is_public).map(|path| named(path, text)).collect()
    }
}
