//! Finds the libraries that an install tree must bring in order to stand alone.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Fingerprint, IoContext, Os, Probes, Result, files};
use gpukiln_compilers::{Link, Linkage, find_library};
use gpukiln_toolchains::Setup;
use gpukiln_toolchains::apple::code_signature;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Contents, loaded_elsewhere};
use crate::loading::{Dynamic, stand_ins};
use crate::plan::{Content, Plan};

struct Shipper<'a> {
    probes: &'a Probes,
    setup: &'a Setup,
    /// The folders whose libraries are ours to ship. All others belong to the machine.
    dirs: Vec<&'a Utf8PathBuf>,
    contents: &'a mut Contents,
    /// The names that have been looked for.
    needed: FxHashSet<String>,
    /// The files that have been shipped, since this was last emptied.
    shipped: Vec<Utf8PathBuf>,
}

/// Adds what the tree's programs and shared libraries load, and what its static ones link.
pub fn add_runtime(
    context: &Context,
    setup: &Setup,
    plan: &Plan,
    contents: &mut Contents,
) -> Result<()> {
    let shipped = setup.dependencies.values().filter(|dependency| dependency.request.ships());
    let own = plan.roots.absolute(&plan.roots.build).join("lib");
    let dirs = [&own]
        .into_iter()
        .chain(&setup.toolchain.runtime_dirs)
        .chain(shipped.flat_map(|dependency| &dependency.lib_dirs))
        .collect();
    let mut shipper = Shipper {
        probes: &context.probes,
        setup,
        dirs,
        contents,
        needed: FxHashSet::default(),
        shipped: vec![],
    };
    // Libraries come first, so that what they need is counted to them.
    let (libraries, others): (Vec<_>, Vec<_>) =
        plan.installs.iter().partition(|(place, _)| place.starts_with("lib"));
    for (place, content) in libraries.into_iter().chain(others) {
        let Content::Binary(path) = content else { continue };
        shipper.ship_needs_of(&plan.roots.absolute(path))?;
        let brought = std::mem::take(&mut shipper.shipped);
        if place.starts_with("lib") && setup.is_native() && setup.facts.platform.os == Os::Linux {
            loaded_elsewhere::check(context, place, &brought)?;
        }
    }
    let static_links = plan
        .libraries
        .iter()
        .filter(|library| library.archive.is_some())
        .flat_map(|library| &library.static_links);
    let shared_links = plan.libraries.iter().flat_map(|library| &library.shared_links);
    for link in IndexSet::<&Link, FxBuildHasher>::from_iter(static_links.chain(shared_links)) {
        match link {
            Link::File(path) if shipper.dirs.iter().any(|dir| path.parent() == Some(dir)) => {
                shipper.ship_for_linking(path)?
            }
            Link::Name(name) => {
                let found = find_library(
                    name,
                    &setup.toolchain.runtime_dirs,
                    setup.facts.platform.os,
                    Linkage::Shared,
                );
                found.iter().try_for_each(|path| shipper.ship_for_linking(path))?;
            }
            _ => {}
        }
    }
    Ok(())
}

impl Shipper<'_> {
    fn ship_needs_of(&mut self, file: &Utf8Path) -> Result<()> {
        for name in self.dynamic(file)?.needed {
            if self.needed.insert(name.clone())
                && let Some(path) = self
                    .dirs
                    .iter()
                    .map(|dir| dir.join(&name))
                    .find(|path| path.is_file() && !stand_ins::is_one(path))
                    .filter(|_| !self.is_the_machines(&name))
            {
                self.ship(&name, &path)?;
            }
        }
        Ok(())
    }

    /// A shipped library's prefix may hold a copy of one that is not ours to ship, such as MPI.
    fn is_the_machines(&self, name: &str) -> bool {
        let kept = self
            .setup
            .dependencies
            .values()
            .filter(|dependency| !dependency.request.ships())
            .flat_map(|dependency| &dependency.links);
        let stem = |name: &str| name.split('.').next().map(str::to_owned);
        let is_it = |path: &Utf8Path| path.file_name().and_then(stem) == stem(name);
        kept.into_iter().any(|link| matches!(link, Link::File(path) if is_it(path)))
    }

    /// Ships a library under the name that `-l` finds as well as the one that is loaded.
    fn ship_for_linking(&mut self, path: &Utf8Path) -> Result<()> {
        let name = path.file_name().unwrap_or_default();
        let soname = self.dynamic(path)?.soname;
        // Homebrew's libraries are loaded by their full paths, so a copy would never be used.
        if soname.is_none() && path.extension() == Some("dylib") {
            return Ok(());
        }
        match soname.filter(|soname| soname != name) {
            None => self.ship(name, path),
            Some(soname) => {
                self.ship(&soname, path)?;
                self.contents
                    .entry(Utf8Path::new("lib").join(name))
                    .or_insert(Content::Link(soname));
                Ok(())
            }
        }
    }

    fn ship(&mut self, name: &str, path: &Utf8Path) -> Result<()> {
        let place = Utf8Path::new("lib").join(name);
        if self.contents.contains_key(&place) {
            return Ok(());
        }
        self.contents.insert(place, Content::File(self.without_prefix(path)?));
        self.shipped.push(path.to_owned());
        self.ship_needs_of(path)
    }

    /// The file, or a copy if its installer wrote the prefix into it. That has the same bytes for
    /// any `GPUKILN_HOME`.
    fn without_prefix(&self, path: &Utf8Path) -> Result<Utf8PathBuf> {
        let Some(prefix) = self.setup.prefixes().find(|prefix| path.starts_with(&prefix.path))
        else {
            return Ok(path.to_owned());
        };
        self.probes.remember("without prefix", Fingerprint::default().add(path.as_str()), || {
            let (mut bytes, mut source) = (fs::read(path).cannot("read", path)?, path.to_owned());
            if files::blank_out(&mut bytes, &prefix.path) {
                code_signature::refresh(&mut bytes);
                source =
                    prefix.path.join(".gpukiln-shipped").join(path.file_name().unwrap_or_default());
                files::write_executable(&source, bytes)?;
            }
            Ok((source.clone(), vec![source]))
        })
    }

    fn dynamic(&self, path: &Utf8Path) -> Result<Dynamic> {
        self.probes.remember("load commands", Fingerprint::default().add(path.as_str()), || {
            Ok((Dynamic::of(path)?, vec![path.to_owned()]))
        })
    }
}
