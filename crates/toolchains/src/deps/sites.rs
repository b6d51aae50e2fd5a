//! The places where a library may be: its prefix, the recipe's roots, pkg-config, the compiler.

use camino::Utf8Path;
use gpukiln_base::{Error, Fingerprint, Result, Text, Variables, folders};
use gpukiln_compilers::Linkage;

use super::pkg_config::{self, Description};
use super::{Finder, Request};
use crate::packages::Prefix;

/// One place where a library may be.
#[derive(Default)]
pub(super) struct Site {
    pub origin: String,
    pub about: Description,
}

impl Finder<'_> {
    /// The places to look in, best first.
    pub(super) fn sites(&self, request: &Request, prefix: Option<&Prefix>) -> Result<Vec<Site>> {
        let recipe = &request.recipe;
        if let Some(prefix) = prefix {
            let mut site = self.below(request, &prefix.path, prefix.origin().into())?;
            if let Some(helper) =
                request.helper().and_then(|name| self.found.get(name.as_str())?.program.as_ref())
            {
                let dirs = format!("{0}/lib/pkgconfig:{0}/share/pkgconfig", prefix.path);
                let env = [("PATH", "/usr/bin:/bin"), ("PKG_CONFIG_LIBDIR", &dirs)]
                    .map(|(name, value)| (name.to_owned(), value.to_owned()));
                let key = Fingerprint::default()
                    .add(&dirs)
                    .add_all(recipe.pkg_config.iter().map(|name| name.as_str()))
                    .add(request.linkage().as_str())
                    .clone();
                let described = self.context.probes.remember("pkg-config", &key, || {
                    Ok((self.ask_pkg_config(request, &helper.path, &env.into())?, vec![]))
                })?;
                let Some(mut about) = described else { return Ok(vec![]) };
                about.include_dirs.extend(site.about.include_dirs);
                about.lib_dirs.extend(site.about.lib_dirs);
                site.about = about;
            }
            return Ok(vec![site]);
        }

        let mut scope = self.scope.clone();
        for (name, value) in self.context.env.all().iter().filter(|(_, value)| !value.is_empty()) {
            scope.set(format!("env.{name}"), value);
        }
        let roots = recipe
            .roots
            .iter()
            .filter_map(|root| scope.expand(root).ok())
            .flat_map(|root| folders(self.context.env.absolute(root)));
        let program = recipe.program.as_ref().and_then(|name| self.context.env.which(name));
        let mut sites = roots
            .chain(program.and_then(|path| Some(path.parent()?.parent()?.to_owned())))
            .map(|root| self.below(request, &root, root.to_string()))
            .collect::<Result<Vec<_>>>()?;
        let is_described = recipe.header.is_some()
            || recipe.libs.is_some()
            || recipe.description.is_some() && recipe.pkg_config.is_empty();
        if let Some(program) = self
            .context
            .env
            .which("pkg-config")
            .filter(|_| !recipe.pkg_config.is_empty() || !is_described)
        {
            let about = self.ask_pkg_config(request, &program, self.context.env.all())?;
            sites.extend(about.map(|about| Site { origin: "pkg-config".into(), about }));
        }
        sites.extend(
            is_described
                .then(|| Site { origin: "the compiler's own folders".into(), ..Site::default() }),
        );
        Ok(sites)
    }

    fn below(&self, request: &Request, root: &Utf8Path, origin: String) -> Result<Site> {
        let dirs = |patterns: &Option<Vec<Text>>, usual: &[&str]| {
            let usual = || Ok(usual.iter().map(|dir| dir.to_string()).collect());
            let patterns =
                patterns.as_ref().map_or_else(usual, |patterns| self.scope.expand_all(patterns))?;
            Ok::<_, Error>(
                patterns.iter().flat_map(|pattern| folders(root.join(pattern))).collect(),
            )
        };
        let include_dirs = dirs(&request.recipe.include_dirs, &["include", "targets/*/include"])?;
        let lib_dirs = dirs(&request.recipe.lib_dirs, &["targets/*/lib", "lib", "lib64"])?;
        Ok(Site {
            origin,
            about: Description {
                prefix: Some(root.to_owned()),
                include_dirs,
                lib_dirs,
                ..Description::default()
            },
        })
    }

    fn ask_pkg_config(
        &self,
        request: &Request,
        program: &Utf8Path,
        env: &Variables,
    ) -> Result<Option<Description>> {
        let given = self.scope.expand_all(&request.recipe.pkg_config)?;
        let names = if given.is_empty() { vec![request.name.to_string()] } else { given };
        let statically = request.linkage() == Linkage::Static;
        names
            .iter()
            .find_map(|name| pkg_config::describe(program, env, name, statically).transpose())
            .transpose()
    }
}
