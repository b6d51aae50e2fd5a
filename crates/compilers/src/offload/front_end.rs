//! The command lines of `clang -cc1`, which end with the source.

use camino::Utf8Path;

/// With these a front end lists its headers. The first two take a value.
const LISTING: [&str; 5] =
    ["-dependency-file", "-MT", "-sys-header-deps", "-MP", "-module-file-deps"];

pub fn value<'a>(args: &'a [String], option: &str) -> Option<&'a str> {
    args.windows(2).rfind(|pair| pair[0] == option).map(|pair| pair[1].as_str())
}

/// The files of bitcode that it links in.
pub fn libraries(args: &[String]) -> impl Iterator<Item = &str> {
    let is_link =
        |option: &str| ["-mlink-builtin-bitcode", "-mlink-bitcode-file"].contains(&option);
    args.windows(2).filter(move |pair| is_link(&pair[0])).map(|pair| pair[1].as_str())
}

pub fn without_list(args: &[String]) -> Vec<String> {
    let (mut kept, mut args) = (Vec::new(), args.iter());
    while let Some(arg) = args.next() {
        match LISTING.iter().position(|option| option == arg) {
            Some(0 | 1) => _ = args.next(),
            Some(_) => {}
            None => kept.push(arg.clone()),
        }
    }
    kept
}

/// The same work, which also lists all of its headers in `list`.
pub fn with_list(args: &[String], list: &Utf8Path) -> Vec<String> {
    let mut args = without_list(args);
    args.splice(
        1..1,
        [LISTING[0], list.as_str(), LISTING[1], "headers", LISTING[2]].map(String::from),
    );
    args
}

/// Only lists them, and says nothing of the source.
pub fn listing_headers(args: &[String], list: &Utf8Path) -> Vec<String> {
    let mut args = with_list(args, list);
    if let Some(output) = args.iter().rposition(|arg| arg == "-o") {
        args.drain(output..args.len().min(output + 2));
    }
    args.retain(|arg| {
        arg != "-S" && !["-emit-obj", "-emit-llvm", "-emit-llvm-bc"].contains(&&**arg)
    });
    args.splice(1..1, ["-Eonly", "-w"].map(String::from));
    args
}
