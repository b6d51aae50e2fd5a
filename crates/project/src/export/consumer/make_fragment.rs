//! `share/NAME/NAME.mk`.

use super::{Files, Package, Passing};
use crate::export::make::escape::{variable_name, word};

pub fn files(package: &Package<'_>) -> Files {
    let (name, version) = (&package.about.name, package.about.version());
    let project = variable_name(name);
    let prefix = format!("$({project}_QUOTED_PREFIX)");
    let lib = format!("{prefix}/lib");
    let mut text = include_str!("locate.mk").replace("@STEM@", &project).replace("@NAME@", name);
    text += &format!("\n{project}_VERSION := {version}\n");
    let mut offers: Vec<_> = package.offers.iter().collect();
    // Where two names differ only in punctuation, the project's own keeps the variables.
    offers.sort_by_key(|offer| offer.name != name.as_str());
    let mut taken = Vec::new();
    for offer in offers {
        let mut stem = variable_name(offer.name);
        while taken.contains(&stem) {
            stem.push('_');
        }
        let options: String = offer.compile_words().map(|it| format!(" {}", word(&it))).collect();
        text += &format!("\n{stem}_CFLAGS := -I{prefix}/include{options}\n");
        for (suffix, line) in
            [("LIBS", Some(&offer.usual)), ("STATIC_LIBS", offer.statically.as_ref())]
        {
            let words = line.map(|line| package.words(line, &lib, word, Passing::Apart).join(" "));
            text.extend(words.map(|words| format!("{stem}_{suffix} := {words}\n")));
        }
        taken.push(stem);
    }
    Files::from([(format!("share/{name}/{name}.mk").into(), text)])
}
