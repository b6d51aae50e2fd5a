//! Where two trees differ: in which file, and in which of its members, sections or lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{IoContext, Result, files};
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile32};
use object::{Object, ObjectSection};
use walkdir::WalkDir;

#[derive(Debug)]
pub struct Comparison {
    /// How many files and links either tree has.
    pub files: usize,
    /// The places in each file that differs.
    pub differing: BTreeMap<Utf8PathBuf, Vec<String>>,
}

#[derive(PartialEq, Eq)]
enum Entry {
    Folder { mode: u32 },
    File { mode: u32 },
    Link(Utf8PathBuf),
}

fn entries(tree: &Utf8Path) -> Result<BTreeMap<Utf8PathBuf, Entry>> {
    let mut entries = BTreeMap::new();
    for entry in WalkDir::new(tree).min_depth(1) {
        let path = files::utf8(entry.map_err(Into::into).cannot("list", tree)?.into_path())?;
        let metadata = path.symlink_metadata().cannot("read", &path)?;
        let mode = metadata.permissions().mode() & 0o7777;
        let entry = if metadata.is_symlink() {
            Entry::Link(path.read_link_utf8().cannot("read", &path)?)
        } else if metadata.is_dir() {
            Entry::Folder { mode }
        } else {
            Entry::File { mode }
        };
        entries.insert(files::relative(&path, tree), entry);
    }
    Ok(entries)
}

/// Compares names, kinds, permissions, link targets and contents, but not times or owners.
pub fn trees(first: &Utf8Path, second: &Utf8Path) -> Result<Comparison> {
    let (ours, theirs) = (entries(first)?, entries(second)?);
    let mut comparison = Comparison { files: 0, differing: BTreeMap::new() };
    for file in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
        let pair = (ours.get(file), theirs.get(file));
        comparison.files += usize::from(!matches!(pair.0.or(pair.1), Some(Entry::Folder { .. })));
        let mut places = match pair {
            (a, b) if a == b => vec![],
            (Some(_), None) => vec!["only the first build has it".into()],
            (None, _) => vec!["only the second build has it".into()],
            (Some(Entry::Link(a)), Some(Entry::Link(b))) => {
                vec![format!("links to {a}, then to {b}")]
            }
            (Some(Entry::File { mode: a }), Some(Entry::File { mode: b }))
            | (Some(Entry::Folder { mode: a }), Some(Entry::Folder { mode: b })) => {
                vec![format!("mode {a:o}, then {b:o}")]
            }
            _ => vec!["it is another kind of file".into()],
        };
        if let (Some(Entry::File { .. }), Some(Entry::File { .. })) = pair {
            let [a, b] = [first, second].map(|tree| tree.join(file));
            places.extend(contents(
                &fs::read(&a).cannot("read", a)?,
                &fs::read(&b).cannot("read", b)?,
            ));
        }
        if !places.is_empty() {
            comparison.differing.insert(file.clone(), places);
        }
    }
    Ok(comparison)
}

/// The innermost parts in which two files differ. Empty only if they are the same.
pub fn contents(a: &[u8], b: &[u8]) -> Vec<String> {
    if a == b {
        return vec![];
    }
    let (Some(ours), Some(theirs)) = (pieces(a), pieces(b)) else { return vec![offset(a, b)] };
    let mut places = vec![];
    for (name, piece) in &ours {
        match theirs.get(name) {
            None => places.push(format!("{} is only in the first", name.0)),
            Some(other) if piece == other => {}
            Some(other) if pieces(piece).is_some() => {
                places.extend(contents(piece, other).iter().map(|it| format!("{}, {it}", name.0)));
            }
            Some(_) => places.push(name.0.clone()),
        }
    }
    let added = theirs.keys().filter(|name| !ours.contains_key(name));
    places.extend(added.map(|name| format!("{} is only in the second", name.0)));
    places.dedup();
    if places.is_empty() { vec![format!("headers, at {}", offset(a, b))] } else { places }
}

/// The members of an archive, the slices of a universal file or the sections of an object. A name
/// may come more than once, so each has its count with it.
fn pieces(bytes: &[u8]) -> Option<BTreeMap<(String, usize), &[u8]>> {
    let named: Vec<(String, &[u8])> = if let Ok(archive) = ArchiveFile::parse(bytes) {
        let members = archive.members().map(|member| {
            let member = member.ok()?;
            let name = String::from_utf8_lossy(member.name());
            Some((format!("member {name}"), member.data(bytes).ok()?))
        });
        members.collect::<Option<_>>()?
    } else if let Ok(universal) = MachOFatFile32::parse(bytes) {
        let slices = universal.arches().iter();
        slices
            .map(|slice| {
                Some((format!("slice {:?}", slice.architecture()), slice.data(bytes).ok()?))
            })
            .collect::<Option<_>>()?
    } else {
        let object = object::File::parse(bytes).ok()?;
        let section = |section: object::Section<'_, '_>| {
            let (start, size) = section.file_range()?;
            let data = bytes.get(start as usize..)?.get(..size as usize)?;
            let segment = section.segment_name().ok().flatten().map(|name| format!("{name},"));
            Some((format!("section {}{}", segment.unwrap_or_default(), section.name().ok()?), data))
        };
        object.sections().filter_map(section).collect()
    };
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let count = |(name, piece): (String, _)| {
        let count = counts.entry(name.clone()).or_default();
        *count += 1;
        ((name, *count), piece)
    };
    Some(named.into_iter().map(count).collect())
}

/// The first line or byte that differs.
fn offset(a: &[u8], b: &[u8]) -> String {
    let same = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    if a.contains(&0) || b.contains(&0) {
        format!("byte {same}")
    } else {
        format!("line {}", 1 + memchr::memchr_iter(b'\n', &a[..same]).count())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// A 64-bit Mach-O object with one section.
    fn mach_o(code: [u8; 4]) -> Vec<u8> {
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let name = |name: &str| format!("{name:\0<16}").into_bytes();
        let header = words(&[0xfeed_facf, 0x0100_000c, 0, 1, 1, 152, 0, 0]);
        let segment =
            [words(&[0x19, 152]), name(""), words(&[0, 0, 4, 0, 184, 0, 4, 0, 7, 7, 1, 0])];
        let section =
            [name("__text"), name("__TEXT"), words(&[0, 0, 4, 0, 184, 0, 0, 0, 0, 0, 0, 0])];
        [header, segment.concat(), section.concat(), code.into()].concat()
    }

    fn archive(members: &[(&str, u32, &[u8])]) -> Vec<u8> {
        let mut bytes = b"!<arch>\n".to_vec();
        for (name, time, data) in members {
            let name = format!("{name}/");
            bytes.extend(
                format!("{name:16}{time:<12}0     0     644     {:<10}`\n", data.len()).bytes(),
            );
            bytes.extend(*data);
        }
        bytes
    }

    #[test]
    fn the_innermost_place_is_named() {
        let (one, two) = (mach_o([1; 4]), mach_o([2; 4]));
        assert_eq!(contents(&one, &two), ["section __TEXT,__text"]);
        assert_eq!(
            contents(
                &archive(&[("a.o", 0, &one), ("a.o", 0, &one), ("b.o", 0, &one)]),
                &archive(&[("a.o", 0, &one), ("a.o", 0, &two), ("c.o", 0, &one)]),
            ),
            [
                "member a.o, section __TEXT,__text",
                "member b.o is only in the first",
                "member c.o is only in the second"
            ]
        );
        let dated = |time| archive(&[("a.o", time, &one)]);
        assert_eq!(contents(&dated(1), &dated(2)), ["headers, at byte 24"]);
        assert_eq!(contents(b"a\nb\n", b"a\nb\nc"), ["line 3"]);
        assert_eq!(contents(&one, &one[..20]), ["byte 20"]);
    }

    #[test]
    fn names_modes_and_links_count() {
        let folder = tempfile::tempdir().unwrap();
        let [a, b] = ["a", "b"].map(|name| Utf8Path::from_path(folder.path()).unwrap().join(name));
        for (tree, mode, own) in [(&a, 0o644, "first"), (&b, 0o600, "second")] {
            for name in ["same", "mode", own] {
                files::write_atomically(&tree.join(name), "text").unwrap();
            }
            fs::set_permissions(tree.join("mode"), fs::Permissions::from_mode(mode)).unwrap();
            symlink(own, tree.join("link")).unwrap();
        }
        let comparison = trees(&a, &b).unwrap();
        let found = comparison.differing.iter().map(|(file, at)| format!("{file}: {}", at[0]));
        assert_eq!(
            found.collect::<Vec<_>>(),
            [
                "first: only the first build has it",
                "link: links to first, then to second",
                "mode: mode 644, then 600",
                "second: only the second build has it"
            ]
        );
        assert_eq!(comparison.files, 5);
    }
}
