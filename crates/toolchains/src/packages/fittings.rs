//! What is done to a prefix's files besides unpacking them.

use std::collections::BTreeMap;
use std::fs;

use camino::Utf8Path;
use gpukiln_base::{Error, Fingerprint, IoContext, Pattern, Result, Text, files};

use crate::recipes::compiler_rules::Edit;

#[derive(Clone, Debug, Default)]
pub struct Fittings {
    /// Patterns of what conda's packages bring and the prefix must not have.
    pub omissions: Vec<Text>,
    /// Folders of conda's packages, and where they go.
    pub moves: BTreeMap<Text, Text>,
    pub edits: Vec<Edit>,
    /// Links to make in `bin`: each name, and the program that it stands for.
    pub aliases: Vec<(String, String)>,
    /// Links to make anywhere: each path, and a pattern of the file that it leads to.
    pub links: BTreeMap<Text, Text>,
}

impl Fittings {
    /// Adds them to the prefix's name. One that is not used leaves the name as it is.
    pub(super) fn describe(&self, contents: &mut Fingerprint) {
        contents
            .add_all(self.edits.iter().flat_map(|edit| [&edit.files.value, &edit.remove.value]));
        self.aliases.iter().for_each(|(name, program)| _ = contents.add(name).add(program));
        for (from, to) in self.links.iter().chain(&self.moves) {
            contents.add(&from.value).add(&to.value);
        }
        self.omissions.iter().for_each(|pattern| _ = contents.add(&pattern.value));
    }

    /// Comes between conda's packages and the wheels.
    #[cfg(feature = "managed")]
    pub(super) fn make_room(&self, prefix: &Utf8Path) -> Result<()> {
        for pattern in &self.omissions {
            let found = Pattern::new(prefix, pattern)?.files(prefix);
            found.iter().try_for_each(|file| files::remove_file(&prefix.join(file)))?;
        }
        for (from, to) in &self.moves {
            let (from, to) = (prefix.join(&from.value), prefix.join(&to.value));
            files::create_parent(&to)?;
            fs::rename(&from, &to).cannot("move", &from)?;
        }
        Ok(())
    }

    pub(super) fn finish(&self, prefix: &Utf8Path) -> Result<()> {
        for (name, program) in &self.aliases {
            link(&prefix.join("bin").join(name), program.as_ref())?;
        }
        for (name, pattern) in &self.links {
            let place = prefix.join(&name.value);
            if let Some(file) = Pattern::new(prefix, pattern)?.files(prefix).pop() {
                link(
                    &place,
                    &files::relative(&prefix.join(file), place.parent().unwrap_or(&place)),
                )?;
            }
        }
        self.edits.iter().try_for_each(|edit| apply(edit, prefix))
    }
}

pub(super) fn link(place: &Utf8Path, target: &Utf8Path) -> Result<()> {
    files::create_parent(place)?;
    files::remove_file(place)?;
    std::os::unix::fs::symlink(target, place).cannot("create", place)
}

fn apply(edit: &Edit, prefix: &Utf8Path) -> Result<()> {
    let unwanted = regex::Regex::new(&edit.remove)
        .map_err(|cause| Error::invalid(cause.to_string()).at(&edit.remove.place))?;
    for file in Pattern::new(prefix, &edit.files)?.files(prefix) {
        let path = prefix.join(file);
        let text = fs::read_to_string(&path).cannot("read", &path)?;
        // Replaced, not rewritten: the file may be a hard link into the package cache.
        files::write_atomically(&path, unwanted.replace_all(&text, "").as_bytes())?;
    }
    Ok(())
}
