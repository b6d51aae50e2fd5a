//! `lib/pkgconfig/NAME.pc`, and `NAME-static.pc` for a library that has both forms.

use gpukiln_compilers::link_name;

use super::{Files, Item, Offer, Package, Passing};

pub fn files(package: &Package<'_>) -> Files {
    let place = |name: &str| format!("lib/pkgconfig/{name}.pc").into();
    let words = |items: &[Item]| package.words(items, "${libdir}", escape, Passing::Joined);
    let mut files = Files::new();
    for offer in &package.offers {
        let usual = words(&offer.usual);
        // `--static` cannot make `-lNAME` take the archive, so that form gets a file of its own.
        let statically = offer.statically.as_ref().filter(|line| **line != offer.usual);
        if let Some(line) = statically {
            let text = describe(package, offer, &words(line), &[]);
            files.entry(place(&format!("{}-static", offer.name))).or_insert(text);
        }
        let is_private = |item: &&Item| !offer.usual.iter().any(|public| is_same(public, item));
        let private: Vec<Item> =
            statically.into_iter().flatten().filter(is_private).cloned().collect();
        let mut private = words(&private);
        private.retain(|word| !(word.ends_with("${libdir}") && usual.contains(word)));
        files.insert(place(offer.name), describe(package, offer, &usual, &private));
    }
    files
}

/// Whether they are one library, in whichever forms.
fn is_same(a: &Item, b: &Item) -> bool {
    match (a, b) {
        (Item::File(a), Item::File(b) | Item::Whole(b)) => {
            link_name(a).unwrap_or(a) == link_name(b).unwrap_or(b)
        }
        _ => a == b,
    }
}

fn describe(
    package: &Package<'_>,
    offer: &Offer<'_>,
    libs: &[String],
    private: &[String],
) -> String {
    let about = package.about;
    let description = about.description.as_deref().unwrap_or(offer.name);
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    let options = offer.compile_words().map(|word| escape(&word));
    let cflags: Vec<String> = ["-I${includedir}".to_owned()].into_iter().chain(options).collect();
    let fields = [
        ("Name", offer.name.to_owned()),
        (
            "Description",
            description.trim_end_matches('\\').replace('#', "\\#").replace("${", "$ {"),
        ),
        ("Version", about.version().to_owned()),
        ("Cflags", cflags.join(" ")),
        ("Libs", libs.join(" ")),
        ("Libs.private", private.join(" ")),
    ];
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    let fields: String = fields.map(|(name, value)| format!("{name}: {value}\n")).collect();
    format!(
        "prefix=${{pcfiledir}}/../..\nincludedir=${{prefix}}/include\nlibdir=${{prefix}}/lib\n\n{fields}"
    )
}

/// pkg-config splits a value as a shell does, after it has taken out comments and `${variables}`.
fn escape(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=./:@%,".contains(c);
    word.chars().flat_map(|c| (!is_plain(c)).then_some('\\').into_iter().chain([c])).collect()
}
