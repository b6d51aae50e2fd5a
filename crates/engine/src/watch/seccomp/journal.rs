//! Turns the calls of a process, as they come, into a [`Trace`].
//!
//! Each call is noted before the kernel carries it out, so what is found here is what the process is
//! about to find.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Stamp, files};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::look::{self, Aspect, Look};
use crate::watch::noise;
use crate::watch::{Change, Scope, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Open,
    /// Opens in the way that the dynamic loader does.
    Load,
    Stat,
    /// Like `Stat`, of a link itself.
    StatLink,
    /// Asks whether it is there, or may be run.
    Probe,
    ReadLink,
    /// Makes it the working folder.
    Enter,
    List,
    Run,
    Write(Write),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    /// Empties the file, which may lie behind a link.
    Truncate,
    /// Changes the file, which may lie behind a link, and keeps what it holds.
    Update,
    /// Puts something new under this very name.
    Create,
    MakeFolder,
    Remove,
}

/// The first write to a place, and what was there.
struct Touch {
    write: Write,
    before: Option<Stamp>,
}

pub struct Journal<'a> {
    scope: &'a Scope,
    pub trace: Trace,
    /// For each path as it was asked for, a bit for each `Access` that has been noted.
    noted: FxHashMap<Box<str>, u16>,
    looks: FxHashMap<(Utf8PathBuf, Aspect), Look>,
    opened: FxHashSet<Utf8PathBuf>,
    listings: Vec<(Utf8PathBuf, Vec<(OsString, bool)>)>,
    /// By their place, which has no link in it.
    touched: FxHashMap<Utf8PathBuf, Touch>,
    /// Their file names, so that the place of most paths need not be worked out.
    touched_names: FxHashSet<String>,
    /// As they were spelt, and by their place.
    made_folders: FxHashSet<Utf8PathBuf>,
}

impl<'a> Journal<'a> {
    pub fn new(scope: &'a Scope) -> Self {
        Self {
            scope,
            trace: Trace::default(),
            noted: FxHashMap::default(),
            looks: FxHashMap::default(),
            opened: FxHashSet::default(),
            listings: vec![],
            touched: FxHashMap::default(),
            touched_names: FxHashSet::default(),
            made_folders: FxHashSet::default(),
        }
    }

    pub fn doubt(&mut self, why: impl Into<String>) {
        self.trace.doubt.get_or_insert_with(|| why.into());
    }

    /// `path` is absolute.
    pub fn note(&mut self, path: &[u8], access: Access) {
        let Ok(path) = str::from_utf8(path) else {
            return self.doubt("it uses a file whose name is not UTF-8");
        };
        if access == Access::Run {
            self.note_program(path.as_ref());
        }
        if self.scope.ignored.iter().any(|dir| is_within(path, dir.as_str())) {
            return;
        }
        if let Access::Write(write) = access {
            return self.note_write(path, write);
        }
        if self.is_repeat(path, access) {
            return self.check_again(path, access);
        }
        let is_noise = self.is_noise(path) || access == Access::Load && noise::is_c_runtime(path);
        if let Some(path) = self.outside_private(path).filter(|it| !is_noise && !self.is_own(it)) {
            self.note_look(path, access);
        }
    }

    fn is_noise(&self, path: &str) -> bool {
        noise::is_noise(path, &self.scope.project)
    }

    fn is_repeat(&mut self, path: &str, access: Access) -> bool {
        let bit = match access {
            Access::Open => 1,
            Access::Load => 2,
            Access::Stat => 4,
            Access::StatLink => 8,
            Access::Probe => 16,
            Access::ReadLink => 32,
            Access::Enter => 64,
            Access::List => 128,
            Access::Run | Access::Write(_) => 256,
        };
        match self.noted.get_mut(path) {
            Some(bits) => std::mem::replace(bits, *bits | bit) & bit != 0,
            None => self.noted.insert(path.into(), bit).is_some(),
        }
    }

    /// A file that is opened twice must be the same file twice.
    fn check_again(&mut self, path: &str, access: Access) {
        if access != Access::Open {
            return;
        }
        let key = (look::tidy(path.as_ref()), Aspect::Content);
        let is_other = |look: &Look| look.stamp != Stamp::of(&key.0);
        if self.looks.get(&key).is_some_and(is_other) && !self.is_own(&key.0) {
            self.doubt(format!("{path} changed while it ran"));
        }
    }

    /// The path, or where it leads if it lies in the private folder. `None` if that is inside too.
    fn outside_private(&self, path: &str) -> Option<Utf8PathBuf> {
        let private = self.scope.private.as_ref().filter(|dir| is_within(path, dir.as_str()));
        let Some(private) = private else { return Some(look::tidy(path.as_ref())) };
        let real = Utf8Path::new(path).canonicalize_utf8().ok()?;
        let mut inside = self.scope.ignored.iter().chain([private]);
        (!inside.any(|dir| real.starts_with(dir)) && !self.is_noise(real.as_str())).then_some(real)
    }

    /// Whether the process has written this itself.
    fn is_own(&self, path: &Utf8Path) -> bool {
        let is_made = |place: Utf8PathBuf| match &self.touched[&place] {
            Touch { before: None, .. } => true,
            // A write may fail, and leave the file as it was.
            Touch { write, before } => *write != Write::Update && *before != Stamp::of(&place),
        };
        self.is_in_made_folder(path) || self.place_if_touched(path).is_some_and(is_made)
    }

    fn is_in_made_folder(&self, path: &Utf8Path) -> bool {
        !self.made_folders.is_empty()
            && files::normalize(path).ancestors().any(|dir| self.made_folders.contains(dir))
    }

    fn place_if_touched(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let is_candidate = self.touched_names.contains(path.file_name()?);
        is_candidate.then(|| place_of(path)).filter(|place| self.touched.contains_key(place))
    }

    fn note_look(&mut self, path: Utf8PathBuf, access: Access) {
        let by_stat = if self.scope.stat_only_finds { Aspect::Kind } else { Aspect::Content };
        let aspect = match access {
            Access::Stat => by_stat,
            Access::StatLink if !path.is_symlink() => by_stat,
            Access::StatLink | Access::ReadLink => Aspect::Link,
            Access::Probe => Aspect::Kind,
            Access::List => return self.listings.extend(look::entries(&path).map(|it| (path, it))),
            _ => return self.note_opening(path),
        };
        self.add(path, aspect);
    }

    fn note_opening(&mut self, path: Utf8PathBuf) {
        let look = Look::take(path, Aspect::Content);
        match look.answer {
            None => _ = self.opened.insert(look.path.clone()),
            Some(None) => {}
            // Later calls start at the folder itself, and no longer show the way to it.
            Some(kind) if kind == look::FOLDER => self.add_links_along(&look.path),
            Some(_) => self.doubt(format!("it reads {}, which is a pipe or a device", look.path)),
        }
        self.keep(look);
    }

    fn add_links_along(&mut self, path: &Utf8Path) {
        look::links_along(path).into_iter().for_each(|link| self.add(link, Aspect::Link));
    }

    fn add(&mut self, path: Utf8PathBuf, aspect: Aspect) {
        self.keep(Look::take(path, aspect));
    }

    fn keep(&mut self, mut look: Look) {
        let is_orderly = self.scope.orderly.as_ref().is_some_and(|dir| look.path.starts_with(dir));
        self.looks.entry((look.path.clone(), look.aspect)).or_insert_with(|| {
            if !is_orderly {
                look.hash_if_new();
            }
            look
        });
    }

    /// The kernel opens a script's interpreter without a call that we would see.
    fn note_program(&mut self, path: &Utf8Path) {
        if !path.is_file() || self.trace.programs.iter().any(|known| known == path) {
            return;
        }
        self.trace.programs.push(path.to_owned());
        self.note(path.as_str().as_bytes(), Access::Probe);
        let mut start = vec![];
        _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
        let Some(line) = start.strip_prefix(b"#!") else { return };
        self.trace.ran_script = true;
        let interpreter = line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty());
        interpreter.filter(|it| it.starts_with(b"/")).inspect(|it| self.note(it, Access::Run));
    }

    fn note_write(&mut self, spelt: &str, write: Write) {
        let is_private =
            self.scope.private.as_ref().is_some_and(|it| is_within(spelt, it.as_str()));
        if is_private || self.is_noise(spelt) {
            return;
        }
        let path = look::tidy(spelt.as_ref());
        let follows = matches!(write, Write::Truncate | Write::Update) && path.is_symlink();
        let place = if follows { files::real_path(&path) } else { place_of(&path) };
        if self.touched.contains_key(&place) || self.is_noise(place.as_str()) {
            return;
        }
        let before = fs::symlink_metadata(&place).ok();
        if !self.is_in_made_folder(&path) {
            // A later run writes to the same place only if the way there is the same.
            let way = if follows { &path } else { path.parent().unwrap_or(&path) };
            if place != path {
                self.add_links_along(way);
            }
            match (write, &before) {
                (Write::MakeFolder, Some(_)) => return,
                (Write::Truncate | Write::Update, Some(other)) if !other.is_file() => {
                    self.doubt(format!("it writes to {path}, which is not a regular file"));
                }
                (Write::Update, Some(_)) => self.add(path.clone(), Aspect::Content),
                _ => {}
            }
        }
        if write == Write::MakeFolder {
            self.made_folders.extend([files::normalize(&path), place.clone()]);
        }
        self.touched_names.extend(place.file_name().map(str::to_owned));
        self.touched.insert(place, Touch { write, before: before.as_ref().map(Stamp::from) });
    }

    pub fn finish(mut self) -> Trace {
        let mut changes = self.changes();
        let looks = std::mem::take(&mut self.looks);
        for look in looks.values() {
            match self.place_if_touched(&look.path) {
                Some(place) if let Some(change) = changes.get_mut(&place) => {
                    *change = match *change {
                        Change::Removed => Change::Removed,
                        _ if self.opened.contains(&look.path) => Change::Edited,
                        Change::Replaced => {
                            Change::ReplacedAfterLook { was_there: !look.found_nothing() }
                        }
                        other => other,
                    };
                }
                // A temporary file, or a folder that it needed.
                Some(place)
                    if self.touched[&place].before.is_none()
                        && self.touched[&place].write != Write::Remove => {}
                _ if self.is_in_made_folder(&look.path) => {}
                // That a file which was read is no link tells nothing more.
                _ if look.answer == Some(look::NO_LINK)
                    && looks.contains_key(&(look.path.clone(), Aspect::Content)) => {}
                _ => self.trace.looks.push(look.clone()),
            }
        }
        for (dir, then) in std::mem::take(&mut self.listings) {
            self.finish_listing(dir, then);
        }
        self.trace.changes = changes.into_iter().collect();
        self.trace.changes.sort_by(|a, b| a.0.cmp(&b.0));
        self.trace
    }

    fn changes(&self) -> FxHashMap<Utf8PathBuf, Change> {
        let mut changes = FxHashMap::default();
        for (place, Touch { write, before }) in &self.touched {
            let now = fs::symlink_metadata(place).ok();
            let change = match (write, before, now.as_ref().map(Stamp::from)) {
                (_, before, now) if *before == now => continue,
                (_, _, None) => Change::Removed,
                (Write::MakeFolder, ..) => continue,
                (_, None, Some(folder)) if folder.is_dir => {
                    // It was filled under another name.
                    let inside = files::entries(place).into_iter().map(|name| place.join(name));
                    inside.for_each(|file| _ = changes.entry(file).or_insert(Change::Replaced));
                    continue;
                }
                (Write::Update, Some(_), _) => Change::Edited,
                (Write::Update, None, _) => Change::Begun,
                _ => Change::Replaced,
            };
            changes.insert(place.clone(), change);
        }
        changes
    }

    /// A listing counts as it is now, if it has changed only by the process's own doing.
    fn finish_listing(&mut self, dir: Utf8PathBuf, mut then: Vec<(OsString, bool)>) {
        let look = Look::take(dir.clone(), Aspect::Listing);
        let mut now = look::entries(&dir).unwrap_or_default();
        for entries in [&mut then, &mut now] {
            entries.retain(|(name, _)| {
                !self.touched.contains_key(&dir.join(&*name.to_string_lossy()))
            });
        }
        // An answer that no folder has says that it changed.
        self.trace.looks.push(if then == now {
            look
        } else {
            Look { answer: Some(look::FILE), ..look }
        });
    }
}

/// Where a name lies, with the links in its folders resolved.
fn place_of(path: &Utf8Path) -> Utf8PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(dir), Some(name)) => files::real_path(dir).join(name),
        _ => files::real_path(path),
    }
}

/// Whether `path` starts at `dir` and never climbs out of it. Most calls end here, so this is quick.
fn is_within(path: &str, dir: &str) -> bool {
    let Some(rest) = path.strip_prefix(dir).filter(|it| it.is_empty() || it.starts_with('/'))
    else {
        return false;
    };
    let deeper = |depth: usize, part| match part {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    };
    rest.split('/').try_fold(0, deeper).is_some()
}
