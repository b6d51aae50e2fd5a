//! Which folders of an install tree gpukiln made. It removes no others, however empty.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;

/// Paths that each end in a NUL. The list stays in the build folder, as the tree's own record must
/// be the same on every machine.
const LIST: &str = "work/made-folders";

/// The folders of some targets and profiles, each of which holds a list and a default tree.
pub struct MadeFolders(Vec<Utf8PathBuf>);

impl MadeFolders {
    pub fn of_builds(dirs: &[Utf8PathBuf]) -> Self {
        Self(dirs.to_vec())
    }

    /// Makes `folder` and those above it, with fixed modes whatever the umask.
    pub(super) fn create(&self, folder: &Utf8Path) -> io::Result<()> {
        let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        fs::create_dir_all(folder)?;
        for folder in missing {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o755))?;
            for dir in &self.0 {
                let mut list = File::options().create(true).append(true).open(dir.join(LIST))?;
                list.write_all(format!("{folder}\0").as_bytes())?;
            }
        }
        Ok(())
    }

    /// Says of a folder whether gpukiln made it.
    pub(super) fn recognizer(&self) -> impl Fn(&Utf8Path) -> bool {
        let known = LazyCell::new(|| {
            let lists = self.0.iter().filter_map(|dir| fs::read_to_string(dir.join(LIST)).ok());
            let listed: BTreeSet<Utf8PathBuf> =
                lists.collect::<String>().split_terminator('\0').map(Into::into).collect();
            (listed, Vec::from_iter(self.0.iter().map(|dir| files::real_path(dir))))
        });
        move |folder| {
            let (listed, own) = &*known;
            listed.contains(folder) || own.iter().any(|dir| folder.starts_with(dir))
        }
    }
}
