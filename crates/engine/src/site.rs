//! Where a command runs, and what the paths that it uses are called: in this build folder's ledger,
//! and in a cache that other checkouts and machines share.

use std::cell::{LazyCell, OnceCell};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;
use gpukiln_base::lineage::Handle;
use gpukiln_base::process::Launch;

use crate::cache::Subject;
use crate::look::{self, Aspect, Look};
use crate::roots::{self, Root, Roots};
use crate::step::Command;

/// Folders that are where they are on every machine, unless a project lies in them.
const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix /var /dev /usr /usr/bin \
    /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/include /usr/share /usr/local \
    /usr/local/bin /usr/local/lib /usr/local/include /Applications /Library /System";

pub struct Site<'a> {
    pub roots: &'a Roots,
    pub command: &'a Command,
    /// Absolute, like the rest.
    pub cwd: Utf8PathBuf,
    temp: Utf8PathBuf,
    home: Option<&'a Utf8Path>,
    /// The real path and our spelling of each folder that lies behind a link.
    aliases: OnceCell<Vec<(Utf8PathBuf, Utf8PathBuf)>>,
}

impl<'a> Site<'a> {
    /// `home` is the user's, which a program also finds without `HOME`.
    pub fn new(roots: &'a Roots, command: &'a Command, home: Option<&'a Utf8Path>) -> Self {
        let variable = |name| command.env.get(name).map(Utf8Path::new);
        Self {
            roots,
            command,
            cwd: look::tidy(&roots.absolute(command.cwd.as_deref().unwrap_or("".as_ref()))),
            temp: variable("TMPDIR").unwrap_or("/tmp".as_ref()).to_owned(),
            home: variable("HOME").or(home).filter(|home| home.file_name().is_some()),
            aliases: OnceCell::new(),
        }
    }

    /// What starts the command.
    pub fn launch(&self) -> Launch {
        let (command, program) = (self.command, &self.command.tool.path);
        let env = command.ambient.iter().chain(&*command.env);
        let is_path = program.as_str().contains('/');
        Launch {
            program: if is_path { self.cwd.join(program) } else { program.clone() },
            args: command.argv().skip(1).map(String::from).collect(),
            env: env.map(|(name, value)| (name.clone(), value.clone())).collect(),
            cwd: self.cwd.clone(),
            stdout: command.stdout.as_ref().map(|path| self.roots.absolute(path)),
            handle: Handle::default(),
        }
    }

    /// Gives a path that was seen the spelling of the folder that it lies in. The kernel knows a
    /// working folder only by its real path, and `target` may be a link.
    pub fn respell(&self, path: &Utf8Path) -> Utf8PathBuf {
        let aliases = self.aliases.get_or_init(|| {
            let folders = [&self.cwd, &self.roots.absolute(&self.roots.build)];
            let aliases = folders.map(|dir| (files::real_path(dir), dir.clone()));
            aliases.into_iter().filter(|(real, spelt)| real != spelt).collect()
        });
        let respelt = |(real, spelt): &(Utf8PathBuf, Utf8PathBuf)| {
            Some(look::tidy(&spelt.join(path.strip_prefix(real).ok()?)))
        };
        aliases.iter().find_map(respelt).unwrap_or_else(|| path.to_owned())
    }

    /// Whether this is only about where the build happens to be: the way to one of its folders, or
    /// the search for a free name among temporary files.
    pub fn is_scenery(&self, look: &Look) -> bool {
        let path = &look.path;
        let mut folders = self.roots.all().iter().map(|root| &root.absolute).chain([&self.cwd]);
        let is_searched = || self.roots.find(&self.temp).is_some() || self.is_named(&self.temp);
        match look.aspect {
            Aspect::Processor => false,
            Aspect::Listing => *path == self.temp && !is_searched(),
            _ if look.found_nothing() && path.parent() == Some(&self.temp) => !is_searched(),
            _ if self.roots.leads_to_mirror(path) => true,
            _ => self.temp.starts_with(path) || folders.any(|folder| folder.starts_with(path)),
        }
    }

    /// Whether a word of the command ends in this very folder.
    fn is_named(&self, folder: &Utf8Path) -> bool {
        self.command.argv().any(|word| word.trim_end_matches('/').ends_with(folder.as_str()))
    }

    /// A file that it leaves among the temporary ones is litter, and no result.
    pub fn is_litter(&self, path: &Utf8Path) -> bool {
        let is_mentioned = || self.command.argv().any(|word| word.contains(path.as_str()));
        path.parent() == Some(&self.temp) && self.roots.find(path).is_none() && !is_mentioned()
    }

    /// The folders of the command's `PATH`.
    pub fn search_path(&self) -> impl Iterator<Item = Utf8PathBuf> {
        let folders = self.command.env.get("PATH").into_iter().flat_map(|path| path.split(':'));
        folders.map(|folder| look::tidy(&self.cwd.join(folder)))
    }

    /// The name in a key of one of the step's declared files.
    pub fn name_of_declared(&self, path: &Utf8Path) -> String {
        let path = self.roots.absolute(path);
        match self.command.is_placeless && self.roots.is_built(&path) {
            true => files::relative(&path, &self.cwd).into(),
            false => self.roots.stable_path(&path).unwrap_or_else(|| path.into()),
        }
    }

    /// Gives absolute paths the names that they have in the cache. With each comes what must hold
    /// for the name to mean the same in another checkout.
    pub fn namer(&self) -> impl Fn(&Utf8Path) -> (String, Vec<Subject>) {
        let fixed = LazyCell::new(|| self.fixed_folders());
        move |path| {
            if let Some(below) =
                path.strip_prefix(&self.cwd).ok().filter(|_| self.command.is_placeless)
            {
                return (format!("./{below}"), vec![]);
            }
            if let Some(name) = self.roots.stable_path(path) {
                return (name, vec![]);
            }
            // A tool that resolves `../common` asks for a path that shows no trace of our folders.
            let movable = self.roots.movable().filter_map(|root| {
                let (levels, branch) = parting(root, path)?;
                let is_fixed = roots::mentions(&fixed, branch.as_str());
                (!is_fixed).then(|| Subject::Folder { root: root.stable.clone(), levels })
            });
            let mut holds: Vec<Subject> = movable.collect();
            let at_home = self.home.and_then(|home| Some((home, path.strip_prefix(home).ok()?)));
            let Some((home, below)) = at_home else { return (path.to_string(), holds) };
            let first = home.join(below.iter().next().unwrap_or_default());
            if roots::mentions(&fixed, first.as_str()) {
                return (path.to_string(), holds);
            }
            // Programs keep their settings in these, and find them through `HOME`.
            if below.as_str().starts_with('.') && !self.roots.project.starts_with(&first) {
                holds.clear();
            }
            (format!("~/{below}"), holds)
        }
    }

    /// Text that mentions each folder whose place does not follow from the project's.
    fn fixed_folders(&self) -> String {
        let command = self.command;
        let variables =
            command.env.iter().filter(|(name, _)| !["HOME", "TMPDIR"].contains(&&name[..]));
        let words = command.argv().chain(variables.map(|(_, value)| value.as_str()));
        let mut text: Vec<String> = words.map(|word| self.roots.to_stable(word).into()).collect();
        text.extend([files::real_path(&command.tool.path).into(), SYSTEM.to_owned()]);
        text.join(" ")
    }

    /// The reverse of [`Self::namer`].
    pub fn path_of(&self, name: &str) -> Utf8PathBuf {
        match name.split_once('/') {
            Some((".", below)) => self.cwd.join(below),
            Some(("~", below)) => self.home.unwrap_or("/".as_ref()).join(below),
            _ => self.roots.real_path(name),
        }
    }
}

/// How many levels above `root` the way to `path` turns off, and the first folder after the turn.
fn parting<'p>(root: &Root, path: &'p Utf8Path) -> Option<(usize, &'p Utf8Path)> {
    let (levels, fork) =
        root.absolute.ancestors().enumerate().find(|(_, it)| path.starts_with(it))?;
    Some((levels, path.ancestors().find(|part| part.parent() == Some(fork)).unwrap_or(path)))
}
