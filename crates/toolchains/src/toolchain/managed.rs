//! A toolchain that gpukiln installs: which sets it has, and where its programs are in them.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Fingerprint, Result, Text, Version, files};

use super::{Located, Workshop};
use crate::device::STAND_INS;
use crate::facts::{Facts, Source};
use crate::layer::{Conditional, Layer};
use crate::libstdcxx::backports::{self, Generator};
use crate::packages::{Fittings, PackageSet, Prefix, Role, Store, Wheels};
use crate::recipes::{CompilerRules, Target};
use crate::scope::Scope;

/// The name of the toolkit's package set.
const TOOLKIT: &str = "cuda";

/// The rules that a managed target with these facts has for its toolkit alone.
fn toolkit_rules(rules: &CompilerRules, facts: &Facts) -> CompilerRules {
    let managed = Facts { source: Source::Managed, ..facts.clone() };
    let CompilerRules { mut parts, tools, .. } = rules.select(&managed).unwrap_or_default();
    parts.retain(|name, _| name.as_str() == TOOLKIT);
    CompilerRules { parts, tools, ..CompilerRules::default() }
}

/// What to install for the target's compilers; nothing for those of the system.
pub fn package_sets(target: &Target, rules: &CompilerRules) -> Result<Vec<PackageSet>> {
    let facts = target.declared_facts();
    let rules = match target.has_managed_cuda() {
        true => toolkit_rules(rules, &facts),
        false => rules.select(&facts).unwrap_or_default(),
    };
    let scope = Scope::of(&facts);
    if let Some(reason) = &rules.unavailable {
        let message =
            format!("{} cannot be built on this machine: {}", target.name, scope.expand(reason)?);
        return Err(Error::unavailable(message).hint("`gpukiln targets` lists those that can"));
    }
    let expand = |specs| scope.expand_texts(specs);
    let sets = rules.parts.iter().map(|(name, recipe)| {
        let platform = if recipe.for_target { target.platform } else { target.host };
        let mut projects = Vec::new();
        for (names, platform) in
            [(&recipe.wheels, target.host), (&recipe.target_wheels, target.platform)]
        {
            projects.extend(expand(names)?.into_iter().map(|name| (name, platform)));
        }
        let wheels = facts.cuda().filter(|_| !projects.is_empty()).map(|cuda| Wheels {
            cuda: cuda.clone(),
            projects,
            folder: recipe.wheel_folder.as_ref().map(Text::to_string).unwrap_or_default(),
            stubs: recipe.stubs.clone(),
            arch: target.platform.arch,
        });
        Ok(PackageSet {
            wheels,
            oldest_system: facts
                .oldest_system()
                .filter(|_| platform.os == target.platform.os)
                .cloned(),
            bare_specs: expand(&recipe.bare_packages)?,
            asked: target.asked_of(name),
            pins: recipe.pins.clone(),
            notice: recipe.notice.clone(),
            fittings: Fittings {
                omissions: recipe.omit.clone(),
                moves: recipe.moves.clone(),
                links: recipe.links.clone(),
                edits: recipe.edits.clone(),
                aliases: (recipe.aliases.iter())
                    .map(|(name, program)| Ok((name.to_string(), scope.expand(program)?)))
                    .collect::<Result<_>>()?,
            },
            ..PackageSet::new(&name.value, Role::Toolchain, platform, expand(&recipe.packages)?)
        })
    });
    sets.collect()
}

impl Workshop<'_> {
    /// For a system target that installs its toolkit.
    pub(super) fn managed_nvcc(&self, facts: &Facts) -> Result<Option<Utf8PathBuf>> {
        if !self.target.has_managed_cuda() {
            return Ok(None);
        }
        let (nvcc, (_, scope)) =
            (toolkit_rules(self.rules, facts).tools.nvcc, self.rules_for(facts));
        nvcc.map(|nvcc| scope.expand(&nvcc).map(Into::into)).transpose()
    }

    /// The stand-in for libstdc++, if the toolchain has one. `generates` makes it where it is absent.
    pub fn backports(&self, generates: bool) -> Result<Option<Prefix>> {
        let facts = self.target.declared_facts();
        let Some(rules) = self.rules_for(&facts).0.backports else { return Ok(None) };
        let (store, tools) = (Store::new(self.context), self.locate_managed(&facts, None)?);
        let mut contents = backports::fingerprint(&rules);
        contents.add(self.identify(&[tools.cxx[0].clone().into()])?.as_bytes());
        let prefix = store.named(backports::PREFIX_NAME, &contents, vec![]);
        if generates {
            store.fill(&prefix, || {
                let (cxx, env) = (tools.cxx[0].as_ref(), &self.environment(&facts)?);
                Generator { rules: &rules, cxx, ar: &tools.ar, env }.generate(&prefix.path)
            })?;
        }
        Ok(Some(prefix))
    }

    /// The empty headers that Clang needs in order to compile CUDA, if it is to.
    pub fn stand_ins(&self, generates: bool) -> Result<Option<Prefix>> {
        // A system target's toolkit is not known yet.
        let mut facts = self.target.declared_facts();
        facts.versions.entry("cuda".into()).or_insert_with(|| Version::new(&[0]));
        let (names, store) = (self.rules_for(&facts).0.stand_ins, Store::new(self.context));
        if names.is_empty() {
            return Ok(None);
        }
        let prefix = store.named(
            STAND_INS,
            Fingerprint::default().add_all(names.iter().map(|it| &it.value)),
            vec![],
        );
        if generates {
            store.fill(&prefix, || {
                names
                    .iter()
                    .try_for_each(|it| files::write_atomically(&prefix.path.join(&it.value), ""))
            })?;
        }
        Ok(Some(prefix))
    }

    pub(super) fn locate_managed(&self, facts: &Facts, sdk: Option<&Utf8Path>) -> Result<Located> {
        let (mut rules, scope) = self.rules_for(facts);
        rules.tools.add(&self.target.recipe.tools);
        let path = |tool: &Option<Text>| {
            let unknown = || {
                let (family, platform) = (facts.family.title(), facts.platform.subdir());
                Error::unavailable(format!("there is no managed {family} for {platform}")).hint(
                    format!("set `source = \"system\"` in toolchains/{}.toml", self.target.name),
                )
            };
            scope.expand(tool.as_ref().ok_or_else(unknown)?)
        };
        let args = self.compiler_args(facts, sdk)?;
        let compiler = |tool| Ok::<_, Error>([vec![path(tool)?], args.clone()].concat());
        Ok(Located {
            cc: compiler(&rules.tools.cc)?,
            cxx: compiler(&rules.tools.cxx)?,
            ar: path(&rules.tools.ar)?.into(),
            nvcc: rules
                .tools
                .nvcc
                .as_ref()
                .map(|nvcc| scope.expand(nvcc))
                .transpose()?
                .map(Into::into),
            reasons: vec!["the tools are those that gpukiln.lock names".into()],
        })
    }
}
