//! What a compile depends on besides the headers that it read: the places where it found none.
//!
//! A compiler lists the files that it opened. It does not list `include/config.h`, which it looked
//! for before it found `/usr/include/config.h`, nor what `__has_include` did not find. A file that
//! appears at such a place changes the result, so these places are worked out.

use std::fs;
use std::sync::{Arc, LazyLock, Mutex};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Stamp;
use gpukiln_engine::look::{self, Aspect};
use gpukiln_engine::{Asking, Roots};
use regex::bytes::Regex;
use rustc_hash::FxHashMap;

use super::{Known, Questions};

/// A compiler takes a file with one of these endings in place of the header beside it.
const PRECOMPILED: [&str; 2] = ["gch", "pch"];

pub struct SearchDir {
    pub path: Utf8PathBuf,
    /// Here `A/b.h` is `A.framework/Headers/b.h`.
    pub has_frameworks: bool,
}

/// The `#include` lines and `__has_include` tests of one file, whichever branch they are in.
#[derive(Default)]
struct Mentions {
    /// Names in quotes, which are looked for beside the file first.
    quoted: Vec<String>,
    angled: Vec<String>,
    tested: Vec<String>,
    /// It includes what a macro says, which may be any name.
    is_computed: bool,
    /// It tests for what a macro says.
    has_computed_test: bool,
}

/// `read` are the source and then its headers, and `forced` are the names after `-include`.
pub fn places(
    asking: &Asking<'_>,
    dirs: &[SearchDir],
    forced: &[&str],
    read: &[Utf8PathBuf],
) -> Known<Questions> {
    let mut search = Search { roots: asking.roots, is_there: FxHashMap::default() };
    let beside = |file| Utf8Path::parent(file).unwrap_or(file);
    let mentions: Vec<_> = read.iter().map(|it| (beside(it), mentions(it, asking.roots))).collect();
    let computed =
        mentions.iter().filter(|(_, mentions)| mentions.is_computed).map(|(dir, _)| *dir);
    let computed: Vec<&Utf8Path> = computed.collect();
    let everywhere = |first| [first].into_iter().chain(dirs.iter().map(|dir| &*dir.path));

    // Only the source's own includes can be precompiled.
    let first = mentions
        .iter()
        .take(1)
        .flat_map(|(dir, it)| it.quoted.iter().chain(&it.angled).map(|name| (*dir, name.as_str())));
    for (start, name) in forced.iter().map(|name| (asking.cwd, *name)).chain(first) {
        search.look(start, name);
        for (dir, ending) in everywhere(start).flat_map(|dir| PRECOMPILED.map(|it| (dir, it))) {
            if search.look(dir, &format!("{name}.{ending}")) {
                return Err(format!("it may use the precompiled header {name}.{ending}"));
            }
        }
    }
    for (file, (rank, dir)) in
        read.iter().flat_map(|it| dirs.iter().enumerate().map(move |dir| (it, dir)))
    {
        // Found in this folder, it was looked for in all before it.
        let Ok(name) = file.strip_prefix(&dir.path) else { continue };
        let name =
            name.as_str().replacen(".framework/Headers/", "/", usize::from(dir.has_frameworks));
        computed.iter().for_each(|dir| _ = search.look(dir, &name));
        dirs[..rank].iter().for_each(|dir| search.look_in(dir, &name));
    }
    for (file, (beside, mentions)) in read.iter().zip(&mentions) {
        if mentions.has_computed_test
            && file.starts_with(&asking.roots.project)
            && !asking.roots.is_immutable(file)
        {
            return Err(format!(
                "{} tests for a header that a macro names",
                asking.roots.spelling(file)
            ));
        }
        mentions
            .quoted
            .iter()
            .chain(&mentions.tested)
            .for_each(|name| _ = search.look(beside, name));
        // A name with `..` cannot be told from where its file was found.
        let climbing =
            mentions.quoted.iter().chain(&mentions.angled).filter(|it| it.contains(".."));
        for name in climbing.chain(&mentions.tested) {
            dirs.iter().for_each(|dir| search.look_in(dir, name));
        }
    }
    // A folder on the way counts through what is in it.
    let places = search.is_there.into_iter().filter(|(path, is_there)| !is_there || !path.is_dir());
    Ok(places.map(|(path, _)| (path, Aspect::Kind)).collect())
}

/// Reads each header once for all the steps of a build.
fn mentions(file: &Utf8Path, roots: &Roots) -> Arc<Mentions> {
    type Read = FxHashMap<(Utf8PathBuf, Option<Stamp>), Arc<Mentions>>;
    static READ: LazyLock<Mutex<Read>> = LazyLock::new(Mutex::default);
    static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
        let directive = r"#[ \t]*(?:include(?:_next)?|import|embed)\b[ \t]*";
        let test = r"(__has_(?:include|include_next|embed))[ \t]*\([ \t]*";
        let operand = r#"(?:"([^"\n]+)"|<([^>\n]+)>|([A-Za-z_]))"#;
        Regex::new(&format!("(?-u)(?:{directive}|{test}){operand}")).expect("the pattern is valid")
    });
    let is_immutable = roots.is_immutable(file);
    let key = (file.to_owned(), if is_immutable { None } else { Stamp::of(file) });
    if let Some(known) = READ.lock().unwrap().get(&key) {
        return known.clone();
    }
    // In a prefix only tests matter, as whatever else it includes was read.
    let has_tests = |text: &Vec<u8>| memchr::memmem::find(text, b"__has_include").is_some();
    let text = fs::read(file).ok().filter(|text| !is_immutable || has_tests(text));
    let mut mentions = Mentions::default();
    for found in DIRECTIVE.captures_iter(&text.unwrap_or_default()) {
        let name =
            |index| found.get(index).map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
        match (found.get(1), name(2), name(3)) {
            (Some(_), None, None) => mentions.has_computed_test = true,
            (Some(_), quoted, angled) => mentions.tested.extend(quoted.or(angled)),
            (None, Some(name), _) => mentions.quoted.push(name),
            (None, _, Some(name)) => mentions.angled.push(name),
            (None, None, None) => mentions.is_computed = true,
        }
    }
    READ.lock().unwrap().entry(key).or_insert(Arc::new(mentions)).clone()
}

struct Search<'a> {
    roots: &'a Roots,
    is_there: FxHashMap<Utf8PathBuf, bool>,
}

impl Search<'_> {
    fn look_in(&mut self, dir: &SearchDir, name: &str) {
        self.look(
            &dir.path,
            &name.replacen('/', ".framework/Headers/", usize::from(dir.has_frameworks)),
        );
    }

    /// Notes `dir/name`, or the first part of it that is missing. Returns whether it is there.
    fn look(&mut self, dir: &Utf8Path, name: &str) -> bool {
        let mut path = dir.to_owned();
        !self.roots.is_immutable(dir)
            && Utf8Path::new(name).components().all(|part| {
                path = look::tidy(&path.join(part));
                *self.is_there.entry(path.clone()).or_insert_with(|| path.exists())
            })
    }
}
