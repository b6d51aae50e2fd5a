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

pub use self::additions::Additions;
use self::toolchain_file::Wrapped;
pub use self::toolchain_file::{KEEP_FLAGS, quote as cmake_quote};
pub use self::variables::Changes;
use crate::facts::{Family, Source};
use crate::packages::{Prefix, Store};

/// Starts the name of each environment's folder among the installed prefixes.
const PREFIX_NAME: &str = "env";

#[derive(Debug, serde::Serialize)]
enum Entry {
    Script(String),
    Text(String),
    Link(Utf8PathBuf),
}

type Tree = BTreeMap<Utf8PathBuf, Entry>;

/// A folder of wrappers and links, and the variables that lead another build system to it.
pub struct Environment {
    pub changes: Changes,
    prefix: Prefix,
    tree: Tree,
}

impl Environment {
    pub fn install(&self, context: &Context) -> Result<()> {
        Store::new(context).fill(&self.prefix, || {
            self.tree.iter().try_for_each(|(path, entry)| match entry {
                Entry::Script(text) => files::write_executable(path, text),
                Entry::Text(text) => files::write_atomically(path, text),
                Entry::Link(to) => {
                    files::create_parent(path)?;
                    symlink(to, path).cannot("create", path)
                }
            })
        })
    }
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

    /// The wrappers, `CUDA_HOME` and the toolchain file. Their folder is named after its contents,
    /// so a build that has recorded its paths keeps working, and parallel runs never collide.
    pub fn environment(&self, context: &Context) -> Environment {
        let mut contents = Fingerprint::default();
        contents.add_value(&self.tree(&self.layout("".as_ref())));
        let prefix = Store::new(context).named(PREFIX_NAME, &contents, vec![]);
        let layout = self.layout(&prefix.path);
        Environment {
            changes: variables::changes(self, &layout, &context.env),
            tree: self.tree(&layout),
            prefix,
        }
    }

    /// Installs the environment, and returns the variables that lead to it.
    pub fn variables(&self, context: &Context) -> Result<Changes> {
        let environment = self.environment(context);
        environment.install(context).map(|()| environment.changes)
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

    fn tree(&self, layout: &Layout) -> Tree {
        let Layout { root, cc, cxx, cuda_home, toolchain_file } = layout;
        let (setup, mut tree) = (self.setup, Tree::new());
        // A Makefile that says `gcc` means the compiler, as it does on a Mac.
        for (language, own, aliases) in
            [(Language::C, cc, ["cc", "gcc"]), (Language::Cxx, cxx, ["c++", "g++"])]
        {
            if setup.toolchain.host_compiler(language).path.is_absolute() {
                let link = || Entry::Link(own.file_name().unwrap_or_default().into());
                tree.extend(aliases.map(|alias| (own.with_file_name(alias), link())));
                tree.insert(own.clone(), Entry::Script(wrappers::compiler(self, language)));
            }
        }
        if setup.facts.source == Source::Managed {
            let tools = self.binary_tools().into_iter();
            tree.extend(tools.map(|(name, path)| (root.join("bin").join(name), Entry::Link(path))));
        }
        if let Some(cuda) = &setup.toolchain.cuda {
            tree.insert(cuda_home.join("bin/nvcc"), Entry::Script(wrappers::nvcc(self, cuda, cxx)));
            cuda_home::lay_out(self, cuda, cuda_home, &mut tree);
        }
        let text = toolchain_file::toolchain_file(self, Some(Wrapped { cc, cxx, cuda_home }));
        tree.insert(toolchain_file.clone(), Entry::Text(text));
        tree
    }
}
