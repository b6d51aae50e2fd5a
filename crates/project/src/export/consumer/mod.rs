//! What tells other builds how to use an install tree. Each file finds the tree from its own place.

mod cmake_package;
mod make_fragment;
mod pc_files;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Os, files};
use gpukiln_compilers::{Define, Link, last_mentions, link_name};
use gpukiln_toolchains::{Conditional, Setup};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::install::Contents;
use crate::manifest::{About, Manifest};
use crate::parts::Part;
use crate::plan::{Content, Library, Plan};

/// The installed libraries of a project.
struct Package<'a> {
    about: &'a About,
    os: Os,
    /// One for each library, and one of the project's name for them all if none has that name.
    offers: Vec<Offer<'a>>,
}

/// One name that a user can ask for.
struct Offer<'a> {
    name: &'a str,
    library: Option<&'a Library>,
    defines: Vec<Define>,
    /// For a C or C++ compiler, such as the `-fopenmp` of a dependency in `public-uses`.
    flags: Vec<String>,
    /// The whole link line, starting with the library: its shared form, or else its only one.
    usual: Vec<Item>,
    /// The same for its static form, if it has one.
    statically: Option<Vec<Item>>,
}

/// One thing on a user's link line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Item {
    /// A file in the tree's `lib`.
    File(String),
    /// An archive there, of which every member is linked.
    Whole(String),
    /// A library there whose form is not known yet, by its name after `-l`.
    Own(String),
    /// A library of the user's machine.
    Name(String),
    Framework(String),
    Flag(String),
}

/// Adds the pkg-config files, the CMake package and `NAME.mk`. A project's own file of the same
/// name stays.
pub fn add_consumer_files(
    manifest: &Manifest,
    setup: &Setup,
    parts: &[Part],
    plan: &Plan,
    contents: &mut Contents,
) {
    add_files(manifest, setup, parts, plan, contents, None);
}

/// `search` is a flag that says where the libraries are that the tree does not bring.
pub(super) fn add_files(
    manifest: &Manifest,
    setup: &Setup,
    parts: &[Part],
    plan: &Plan,
    contents: &mut Contents,
    search: Option<&str>,
) {
    let about = &manifest.project;
    let whole = plan.libraries.iter().filter(|library| library.whole_archive);
    let whole_archives = whole.filter_map(|library| library.archive.as_deref()).collect();
    let mut translator = Translator {
        manifest,
        setup,
        parts,
        plan,
        contents,
        search,
        whole_archives,
        files: FxHashMap::default(),
    };
    let parts = parts.iter().filter(|part| part.settings.install != Some(false));
    let parts = parts.filter(|part| !part.settings.libs.is_empty());
    let mut offers: Vec<Offer<'_>> = parts.map(|part| translator.offer_part(&part.name)).collect();
    // Nothing links a module, so it is offered only for the sake of headers.
    let has_headers = plan.installs.keys().any(|place| place.starts_with("include"));
    let is_usable = |it: &&Library| has_headers || it.shared.is_some() || it.archive.is_some();
    offers.extend(plan.libraries.iter().filter(is_usable).map(|it| translator.offer(it)));
    if offers.is_empty() {
        return;
    }
    if offers.iter().all(|offer| offer.name != about.name.as_str()) {
        offers.push(Offer::of_all(&about.name, &offers));
    }
    let package = Package { about, os: setup.facts.platform.os, offers };
    // Two packages in one place would hide each other, and the project's own knows best.
    let own = [format!("{}config.cmake", about.name), format!("{}-config.cmake", about.name)];
    let names = contents.keys().filter_map(|place| place.file_name());
    let has_package = { names }.any(|name| own.iter().any(|it| it.eq_ignore_ascii_case(name)));
    let files =
        [pc_files::files, cmake_package::files, make_fragment::files].map(|files| files(&package));
    for (place, text) in files.into_iter().flatten() {
        if !(has_package && place.starts_with("lib/cmake")) {
            contents.entry(place).or_insert(Content::Text(text));
        }
    }
}

type Files = BTreeMap<Utf8PathBuf, String>;

impl<'a> Offer<'a> {
    /// What its users compile with, besides the include folder.
    fn compile_words(&self) -> impl Iterator<Item = String> {
        self.defines.iter().map(|define| format!("-D{define}")).chain(self.flags.clone())
    }

    /// `offers` come each after those that it uses, and a linker wants them the other way round.
    fn of_all(name: &'a str, offers: &[Self]) -> Self {
        let line = |of: fn(&'_ Self) -> &'_ [Item]| {
            without_repeats(offers.iter().rev().flat_map(of).cloned().collect())
        };
        let defines: IndexSet<_> = offers.iter().flat_map(|offer| offer.defines.clone()).collect();
        let defines = Vec::from_iter(defines);
        let has_static = offers.iter().any(|offer| offer.statically.is_some());
        Self {
            name,
            library: None,
            defines,
            flags: offers.iter().flat_map(|offer| offer.flags.clone()).collect(),
            usual: line(|offer| &offer.usual),
            statically: has_static
                .then(|| line(|offer| offer.statically.as_ref().unwrap_or(&offer.usual))),
        }
    }
}

fn without_repeats(items: Vec<Item>) -> Vec<Item> {
    last_mentions(&items, |item| matches!(item, Item::Flag(_)))
}

/// Turns the links of this build into those of a machine that has only the tree.
struct Translator<'a> {
    manifest: &'a Manifest,
    setup: &'a Setup,
    parts: &'a [Part],
    plan: &'a Plan,
    contents: &'a mut Contents,
    search: Option<&'a str>,
    whole_archives: FxHashSet<&'a str>,
    /// The same file is on the lines of all the libraries above it.
    files: FxHashMap<String, Vec<Item>>,
}

impl Translator<'_> {
    fn offer<'l>(&mut self, library: &'l Library) -> Offer<'l> {
        let extension = if self.setup.facts.platform.os == Os::Macos { "dylib" } else { "so" };
        let plain = format!("lib{}.{extension}", library.link_name);
        let statically =
            library.archive.as_ref().map(|archive| self.line(Some(archive), &library.static_links));
        let usual = match (&library.shared, &statically) {
            (None, Some(line)) => line.clone(),
            (shared, _) => self.line(shared.as_ref().and(Some(&plain)), &library.shared_links),
        };
        let defines = library.defines.clone();
        let flags = self.public_flags(&library.name);
        Offer { name: &library.name, library: Some(library), defines, flags, usual, statically }
    }

    /// Those of the dependencies that a library passes on, each once.
    fn public_flags(&self, name: &str) -> Vec<String> {
        let (setup, mut flags) = (self.setup, vec![]);
        let (mut pending, mut seen) = (vec![name], FxHashSet::default());
        while let Some(name) = pending.pop() {
            match (seen.insert(name), self.manifest.lib.get(name)) {
                (false, _) => {}
                (true, Some(library)) => {
                    let layers = library.layers_where(&|when| when.holds(&setup.facts));
                    let used = layers.into_iter().flat_map(|layer| &layer.public_uses);
                    pending.extend(used.map(|name| name.as_str()).rev());
                }
                (true, None) => flags.extend(
                    setup.dependencies.get(name).iter().flat_map(|it| it.flags.host.clone()),
                ),
            }
        }
        flags.retain(|flag| self.plan.roots.to_stable(flag) == *flag);
        flags
    }

    /// The `libs` of a CMake part, with all that they may need.
    fn offer_part<'n>(&mut self, name: &'n str) -> Offer<'n> {
        let used = self.setup.dependencies.closure([name]);
        let links: Vec<Link> = used.into_iter().flat_map(|it| it.links.clone()).collect();
        let usual = self.line(None, &links);
        Offer { name, library: None, defines: vec![], flags: vec![], usual, statically: None }
    }

    fn line(&mut self, own: Option<&String>, links: &[Link]) -> Vec<Item> {
        let mut items = Vec::from_iter(own.map(|name| self.file(name)));
        let others: Vec<Item> = links.iter().flat_map(|link| self.items(link)).collect();
        let search = self.search.filter(|_| !others.is_empty());
        items.extend(search.map(|flag| Item::Flag(flag.to_owned())));
        items.extend(others);
        without_repeats(items)
    }

    fn items(&mut self, link: &Link) -> Vec<Item> {
        let roots = &self.plan.roots;
        match link {
            Link::File(path) if let Some(known) = self.files.get(path.as_str()) => known.clone(),
            Link::File(path) => {
                let items = self.library_file(path);
                self.files.entry(path.to_string()).or_insert(items).clone()
            }
            Link::Name(name) => {
                let shipped =
                    ["so", "dylib", "a"].map(|extension| format!("lib{name}.{extension}"));
                let shipped = shipped.into_iter().find(|file| self.has(file));
                let mut of_parts = self.parts.iter().flat_map(|part| &part.settings.libs);
                let is_own = of_parts.any(|lib| lib.as_str() == name);
                let by_name = if is_own { Item::Own } else { Item::Name };
                vec![shipped.map_or_else(|| by_name(name.clone()), Item::File)]
            }
            Link::Framework(name) => vec![Item::Framework(name.clone())],
            // These folders are the project's or gpukiln's, and the user has neither.
            Link::Flag(flag) if roots.to_stable(flag) != *flag => vec![],
            Link::Flag(flag) if flag.strip_prefix("-L").is_some_and(is_relative) => vec![],
            Link::Flag(flag) => vec![Item::Flag(flag.clone())],
        }
    }

    fn library_file(&mut self, path: &Utf8Path) -> Vec<Item> {
        let (roots, toolchain) = (&self.plan.roots, &self.setup.toolchain);
        let name = path.file_name().unwrap_or_default();
        // A library that the project holds ready-made can reach its users only through the tree.
        if let Ok(own) = roots.absolute(path).strip_prefix(&roots.project)
            && !roots.is_immutable(path)
        {
            let place = Utf8Path::new("lib").join(name);
            self.contents.entry(place).or_insert(Content::File(own.to_owned()));
        }
        if self.has(name) {
            return vec![self.file(name)];
        }
        let Some(stem) = link_name(name) else { return vec![Item::Flag(path.to_string())] };
        let is_elsewhere = |dir: &&Utf8Path| {
            !toolchain.cxx.library_dirs.contains(&files::real_path(dir))
                && !roots.is_immutable(dir)
                && self.search.is_none()
        };
        let dir = path.parent().filter(is_elsewhere).map(|dir| Item::Flag(format!("-L{dir}")));
        dir.into_iter().chain([Item::Name(stem.to_owned())]).collect()
    }

    fn has(&self, name: &str) -> bool {
        self.contents.contains_key(&Utf8Path::new("lib").join(name))
    }

    fn file(&self, name: &str) -> Item {
        match self.whole_archives.contains(name) {
            true => Item::Whole(name.to_owned()),
            false => Item::File(name.to_owned()),
        }
    }
}

fn is_relative(dir: &str) -> bool {
    !dir.is_empty() && !dir.starts_with('/')
}

/// How a path gets to the linker.
#[derive(Clone, Copy)]
enum Passing {
    /// In one word with its option, as pkg-config and CMake may reorder or drop words.
    Joined,
    /// In a word of its own, so that it may have a comma in it.
    Apart,
}

impl Package<'_> {
    /// The flag that links all of the archive at `path`. It is one word, which no tool takes apart.
    fn whole(&self, path: &str) -> String {
        match self.os {
            Os::Linux => format!("-Wl,--whole-archive,{path},--no-whole-archive"),
            Os::Macos => format!("-Wl,-force_load,{path}"),
        }
    }

    /// `items` as words for a compiler. `lib` is the tree's folder, already in the file's syntax.
    fn words(
        &self,
        items: &[Item],
        lib: &str,
        escape: fn(&str) -> String,
        passing: Passing,
    ) -> Vec<String> {
        let (mut words, mut loads) = (Vec::new(), false);
        for item in items {
            words.push(match item {
                Item::File(name) => match link_name(name).filter(|_| !name.ends_with(".a")) {
                    Some(stem) => {
                        loads = true;
                        format!("-l{}", escape(stem))
                    }
                    // `-l` would take the shared form that lies beside it.
                    None => format!("{lib}/{}", escape(name)),
                },
                Item::Whole(name) => {
                    let path = format!("{lib}/{}", escape(name));
                    match (passing, self.os) {
                        (Passing::Joined, _) => self.whole(&path),
                        (_, Os::Linux) => {
                            format!("-Wl,--whole-archive {path} -Wl,--no-whole-archive")
                        }
                        (_, Os::Macos) => format!("-Xlinker -force_load -Xlinker {path}"),
                    }
                }
                Item::Own(name) => {
                    loads = true;
                    format!("-l{}", escape(name))
                }
                Item::Name(name) => format!("-l{}", escape(name)),
                Item::Framework(name) => format!("-framework {}", escape(name)),
                Item::Flag(flag) => escape(flag),
            });
        }
        let run_path = match passing {
            Passing::Joined => format!("-Wl,-rpath,{lib}"),
            Passing::Apart => format!("-Xlinker -rpath -Xlinker {lib}"),
        };
        let search = [format!("-L{lib}"), run_path];
        search.into_iter().filter(|_| loads).chain(words).collect()
    }
}
