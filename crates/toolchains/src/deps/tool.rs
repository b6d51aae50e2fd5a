//! Finds a dependency that is programs for the machine that builds.

use std::sync::Arc;

use gpukiln_base::{Fingerprint, Question, Result, Version};
use gpukiln_compilers::Flags;
use gpukiln_engine::Tool;

use super::{Dependency, Finder, Request};
use crate::packages::Prefix;

impl Finder<'_> {
    pub(super) fn find_tool(
        &self,
        request: Request,
        prefix: Option<Prefix>,
        is_present: bool,
    ) -> Result<Dependency> {
        let named = request
            .recipe
            .program
            .as_ref()
            .map(|program| self.scope.expand(program))
            .transpose()?;
        let name = named.as_deref().unwrap_or(&request.name);
        let (path, origin) = match &prefix {
            Some(prefix) => (
                Some(prefix.path.join("bin").join(name))
                    .filter(|path| path.is_file() || !is_present),
                "conda-forge",
            ),
            None => (self.context.env.which(name), "PATH"),
        };
        // An inline tool's programs need not be named after it; a generator looks for its own.
        if path.is_none() && named.is_some() && is_present {
            return Err(self.not_found(
                &request,
                &format!("its program `{name}`"),
                &[origin.into()],
            ));
        }
        let mut version = None;
        if let Some(path) = path.as_ref().filter(|_| {
            is_present && (named.is_some() || !request.minimums.is_empty() && prefix.is_none())
        }) {
            let question = Question {
                program: path,
                args: &["--version".into()],
                env: &self.toolchain.env,
                stdin: "",
            };
            version = self
                .context
                .probes
                .ask(question, &[])?
                .stdout
                .split_whitespace()
                .find_map(Version::leading);
        }
        let identity = match &prefix {
            Some(prefix) => Fingerprint::default().add(prefix.id()).add(name).finish(),
            None => self.context.probes.identify(path.as_slice())?,
        };
        Ok(Dependency {
            request,
            version,
            origin: origin.into(),
            root: prefix.as_ref().map(|prefix| prefix.path.clone()),
            prefix,
            flags: Flags::default(),
            links: vec![],
            lib_dirs: vec![],
            program: path.map(|path| Arc::new(Tool::new(path, identity))),
        })
    }
}
