//! A target's toolchain, dependencies and fixes, in the forms that other build systems understand.

mod additions;
mod cuda_home;
mod toolchain_file;
mod variables;
mod wrappers;

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Fingerprint, IoContext, Result, files};
use gpukiln_compilers::Language;

pub use self::additions::{Additions, ArchRule, Loans};
use self::cuda_home::Merged;
use self::toolchain_file::Wrapped;
pub use self::toolchain_file::{KEEP_FLAGS, quote as cmake_quote};
pub use self::variables::Changes;
use crate::facts::{Family, Source};
use crate::packages::{Prefix, Store};

/// Starts the name of each environment's folder among the installed prefixes.
const PREFIX_NAME: &str = "env";
/// In that folder: for each compiler's script, a link of the same name to the compiler.
const BEHIND: &str = "compilers";

/// Names the gpukiln that the scripts hand their calls to. Empty, it sends them to the compiler.
pub const CLIENT: &str = "GPUKILN_CLIENT";
/// Set by a script for that gpukiln.
pub const SCRIPT: &str = "GPUKILN_SCRIPT";

pub fn is_in_environment(path: &Utf8Path) -> bool {
    let is_one = |dir: &Utf8Path| {
        dir.file_name().is_some_and(|name| name.starts_with(PREFIX_NAME))
            && dir.join(BEHIND).is_dir()
    };
    path.is_absolute() && path.ancestors().any(is_one)
}

/// The compiler that `program` is our script for.
pub fn compiler_behind(program: &Utf8Path) -> Option<Utf8PathBuf> {
    let script = Some(files::real_path(program)).filter(|it| is_in_environment(it))?;
    script.parent()?.with_file_name(BEHIND).join(script.file_name()?).read_link_utf8().ok()
}

#[derive(Debug)]
enum Entry {
    Script(String),
    Text(String),
    Link(Utf8PathBuf),
}

type Tree = BTreeMap<Utf8PathBuf, Entry>;

/// A folder of wrappers and links, and the variables that lead another build system to it.
pub struct Environment {
    pub changes: Changes,
    folders: Vec<(Prefix, Tree)>,
}

impl Environment {
    pub fn install(&self, context: &Context) -> Result<()> {
        let write = |(path, entry): (&Utf8PathBuf, &Entry)| match entry {
            Entry::Script(text) => files::write_executable(path, text),
            Entry::Text(text) => files::write_atomically(path, text),
            Entry::Link(to) => {
                files::create_parent(path)?;
                symlink(to, path).cannot("create", path)
            }
        };
        let fill = |(prefix, tree): &(Prefix, Tree)| {
            Store::new(context).fill(prefix, || tree.iter().try_for_each(write))
        };
        self.folders.iter().try_for_each(fill)
    }
}

/// A folder that is named after what `tree` puts in it, alike in every `GPUKILN_HOME`. So a build
/// that has recorded its paths keeps working, and parallel runs never collide.
fn folder(context: &Context, name: &str, tree: impl Fn(&Utf8Path) -> Tree) -> (Prefix, Tree) {
    let mut contents = Fingerprint::default();
    contents.add(format!("{:?}", tree("".as_ref())).replace(context.home.as_str(), "~"));
    let prefix = Store::new(context).named(name, &contents, vec![]);
    let tree = tree(&prefix.path);
    (prefix, tree)
}

/// The link through which scripts find gpukiln when no `exec` names it.
fn client(context: &Context) -> Utf8PathBuf {
    context.home.join("client")
}

/// Where things are in an environment's folder.
struct Layout {
    root: Utf8PathBuf,
    cc: Utf8PathBuf,
    cxx: Utf8PathBuf,
    cuda_home: Utf8PathBuf,
    toolchain_file: Utf8PathBuf,
}

impl Additions<'_> {
    /// A CMake toolchain file that names the real compilers, and so needs no environment.
    pub fn cmake_toolchain_file(&self) -> String {
        toolchain_file::toolchain_file(self, None)
    }

    /// The wrappers, `CUDA_HOME` and the toolchain file.
    pub fn environment(&self, context: &Context) -> Environment {
        // Apart from the rest and from each other, so that nothing else changes the headers' paths.
        let toolkit = self.setup.toolchain.cuda.as_ref().map(|cuda| {
            let headers =
                folder(context, "toolkit", |root| cuda_home::merge_headers(self, cuda, root));
            [headers, folder(context, "toolkit", |root| cuda_home::merge_libraries(self, root))]
        });
        let merged = toolkit.as_ref().map(|[(headers, _), (libraries, _)]| Merged {
            headers: &headers.path,
            libraries: &libraries.path,
        });
        let own = folder(context, PREFIX_NAME, |root| {
            self.tree(&self.layout(root), merged, &client(context))
        });
        let changes = variables::changes(self, &self.layout(&own.0.path), &context.env);
        Environment { changes, folders: toolkit.into_iter().flatten().chain([own]).collect() }
    }

    /// Installs the environment, and returns the variables that lead to it.
    pub fn variables(&self, context: &Context) -> Result<Changes> {
        let (environment, link) = (self.environment(context), client(context));
        environment.install(context)?;
        if let Some(program) = &context.launcher
            && link.read_link_utf8().ok().as_ref() != Some(program)
        {
            // Without it, compiles outside `exec` are only not cached.
            _ = std::fs::remove_file(&link);
            _ = symlink(program, &link);
        }
        Ok(environment.changes)
    }

    /// The tools beside the archiver, as a build in the environment at `root` must call them.
    fn tools_in(&self, root: &Utf8Path) -> Vec<(&'static str, Utf8PathBuf)> {
        let is_managed = self.setup.facts.source == Source::Managed;
        let called = |(name, path): (&'static str, Utf8PathBuf)| {
            let has_script = is_managed && wrappers::archiver(name, &path).is_some();
            (name, if has_script { root.join("bin").join(name) } else { path })
        };
        self.binary_tools().into_iter().map(called).collect()
    }

    fn layout(&self, root: &Utf8Path) -> Layout {
        // Old releases of nvcc, and many builds, tell a compiler's family by its name.
        let is_gcc = self.setup.facts.family == Family::Gcc;
        Layout {
            root: root.to_owned(),
            cc: root.join(if is_gcc { "bin/gcc" } else { "bin/clang" }),
            cxx: root.join(if is_gcc { "bin/g++" } else { "bin/clang++" }),
            cuda_home: root.join("cuda"),
            toolchain_file: root.join("toolchain.cmake"),
        }
    }

    fn tree(&self, layout: &Layout, merged: Option<Merged<'_>>, client: &Utf8Path) -> Tree {
        let Layout { root, cc, cxx, cuda_home, toolchain_file } = layout;
        let (setup, mut tree) = (self.setup, Tree::new());
        // A Makefile that says `gcc` means the compiler, as it does on a Mac.
        for (language, own, aliases) in
            [(Language::C, cc, ["cc", "gcc"]), (Language::Cxx, cxx, ["c++", "g++"])]
        {
            let real = &setup.toolchain.host_compiler(language).path;
            if real.is_absolute() {
                let link = || Entry::Link(own.file_name().unwrap_or_default().into());
                tree.extend(aliases.map(|alias| (own.with_file_name(alias), link())));
                tree.insert(own.clone(), Entry::Script(wrappers::compiler(self, language, client)));
                let behind = root.join(BEHIND).join(own.file_name().unwrap_or_default());
                tree.insert(behind, Entry::Link(real.clone()));
            }
        }
        if setup.facts.source == Source::Managed {
            for (name, path) in self.binary_tools() {
                let entry =
                    wrappers::archiver(name, &path).map_or(Entry::Link(path), Entry::Script);
                tree.insert(root.join("bin").join(name), entry);
            }
        }
        if !setup.toolchain.emulator.is_empty() {
            let script = wrappers::emulator(&setup.toolchain.emulator);
            tree.insert(
                root.join(format!("bin/qemu-{}", setup.facts.platform.arch)),
                Entry::Script(script),
            );
        }
        if let Some((cuda, merged)) = setup.toolchain.cuda.as_ref().zip(merged) {
            tree.insert(
                cuda_home.join("bin/nvcc"),
                Entry::Script(wrappers::nvcc(self, cuda, cxx, client)),
            );
            cuda_home::lay_out(self, cuda, merged, cuda_home, &mut tree);
        }
        let text = toolchain_file::toolchain_file(self, Some(Wrapped { root, cc, cxx, cuda_home }));
        tree.insert(toolchain_file.clone(), Entry::Text(text));
        tree
    }
}
