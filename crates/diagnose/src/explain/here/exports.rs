//! What the libraries that should have an undefined symbol really export.

use std::fs::File;

use camino::Utf8Path;
use gpukiln_base::files;
use object::{Object, ObjectSymbol, ReadCache};

use super::super::tables::{Subject, demangle};
use super::{Case, Clue, whereabouts};

/// Each can have a hundred thousand symbols.
const MOST_LIBRARIES: usize = 40;
const NEW_STRINGS: &str = "cxx11";

pub fn look(case: &Case<'_>) -> Option<Clue> {
    let owner = case.tables.owners().ok()?.of(Subject::Symbol, case.name)?;
    let all = whereabouts::library_dirs(case).into_iter().flat_map(|dir| files::children(&dir));
    let all = all.filter(|it| owner.has_library(it.as_str()) && it.as_str().contains(".so"));
    let all = indexmap::IndexSet::<_>::from_iter(
        all.map(|it| files::real_path(&it)).filter(|it| it.is_file()),
    );
    let first =
        all.first().filter(|_| case.uses_the_machines() || case.context.contains("-packages/"))?;

    let (plain, wanted) = (demangle(case.name), case.name.trim_start_matches('_'));
    let last_word = plain.rsplit("::").next()?.split('<').next()?;
    let is_mangled = plain != case.name;
    let mut namesake = None;
    for library in all.iter().take(MOST_LIBRARIES) {
        for symbol in exported(library, last_word).unwrap_or_default() {
            if symbol.trim_start_matches('_') == wanted || !is_mangled && demangle(&symbol) == plain
            {
                return Some(match library.parent() == first.parent() {
                    true => Clue::fact(format!(
                        "{library} has it, so that is not linked, or another copy comes first."
                    )),
                    false => Clue::fact(format!("{first} lacks it, but {library} has it.")),
                });
            }
            if demangle(&symbol).replace("[abi:cxx11]", "") == plain.replace("[abi:cxx11]", "") {
                namesake = Some((library, symbol));
            }
        }
    }
    Some(Clue::fact(match namesake {
        Some((library, symbol)) if symbol.contains(NEW_STRINGS) != wanted.contains(NEW_STRINGS) => {
            let abi = u8::from(symbol.contains(NEW_STRINGS));
            format!(
                "{library} has `{plain}` for the other C++ ABI, `-D_GLIBCXX_USE_CXX11_ABI={abi}`."
            )
        }
        Some((library, _)) => {
            format!("{library} has `{plain}` with other parameters, so it is another release.")
        }
        None => {
            format!("No library in {} has `{plain}`, so that is another release.", first.parent()?)
        }
    }))
}

/// Those whose names have `word` in them.
fn exported(library: &Utf8Path, word: &str) -> Option<Vec<String>> {
    let contents = ReadCache::new(File::open(library).ok()?);
    let file = object::File::parse(&contents).ok()?;
    let names =
        file.dynamic_symbols().filter(|it| !it.is_undefined()).filter_map(|it| it.name().ok());
    Some(
        names
            .filter(|name| name.contains(word.trim_start_matches('~')))
            .map(String::from)
            .collect(),
    )
}
