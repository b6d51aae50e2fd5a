//! Reads a wheel, and lays out its files as a toolkit has them.

use std::fs::File;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Result, files};
use zip::ZipArchive;

use crate::packages::fittings::link;

/// What it depends on under any condition, as in `nvidia-nvvm==13.5.37.*`.
pub fn requirements(wheel: &Utf8Path) -> Result<Vec<String>> {
    let read = || {
        let mut archive = ZipArchive::new(File::open(wheel)?)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            if entry.name()?.ends_with(".dist-info/METADATA") {
                return io::read_to_string(entry);
            }
        }
        Err(io::Error::other("it has no METADATA"))
    };
    let text = read().cannot("read", wheel)?;
    let lines =
        text.lines().filter_map(|line| line.strip_prefix("Requires-Dist:")?.split(';').next());
    Ok(lines.map(|spec| spec.replace([' ', '(', ')'], "")).collect())
}

pub fn unpack(wheel: &Utf8Path, project: &str, folder: &Utf8Path) -> Result<()> {
    let open = || Ok::<_, io::Error>(ZipArchive::new(File::open(wheel)?)?);
    let mut archive = open().cannot("read", wheel)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(io::Error::from).cannot("read", wheel)?;
        let name = entry.enclosed_name().filter(|_| entry.is_file());
        let name = name.and_then(|name| Utf8PathBuf::try_from(name).ok());
        let Some(below) = name.and_then(|name| place(&name, project)) else { continue };
        let path = folder.join(&below);
        files::create_parent(&path)?;
        let is_program = below.parent().is_some_and(|parent| parent.ends_with("bin"))
            && entry.unix_mode().is_none_or(|mode| mode & 0o100 != 0);
        files::replace(&path, &mut entry, is_program)?;

        // A wheel cannot hold the link by which `-l` finds a library.
        let name = below.file_name().unwrap_or_default();
        if let Some((stem, _)) = name.split_once(".so.") {
            link(&path.with_file_name(format!("{stem}.so")), name.as_ref())?;
        }
    }
    Ok(())
}

/// `nvidia/cu13/bin/nvcc` goes to `bin/nvcc`. What is for Python goes nowhere.
fn place(name: &Utf8Path, project: &str) -> Option<Utf8PathBuf> {
    let (top, file) = (name.iter().next()?, name.file_name()?);
    if top.ends_with(".dist-info") {
        let is_licence = file.to_lowercase().starts_with("licen");
        return is_licence.then(|| ["share/licenses", project, file].iter().collect());
    }
    let below: Utf8PathBuf = name.iter().skip(if top == "nvidia" { 2 } else { 1 }).collect();
    (below.file_name().is_some() && name.extension() != Some("py")).then_some(below)
}
