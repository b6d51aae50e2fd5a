//! Makes a compiler's log fit to show: with short paths, and cut into its diagnostics, so that one
//! which every pass repeats is shown once.

use std::borrow::Cow;

use crate::files;
use crate::roots::Roots;

/// Takes the `bin/../lib/gcc/../..` out of the paths of a toolchain's headers.
pub fn shorten_paths<'a>(log: &'a str, roots: &Roots) -> Cow<'a, str> {
    let prefixes = roots.all().iter().filter(|root| root.immutable && log.contains("/../"));
    prefixes.fold(log.into(), |log, prefix| {
        let mut pieces = log.split(prefix.real.as_str());
        let mut short = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| c.is_whitespace() || ":(\"'".contains(c));
            let (path, rest) = piece.split_at(end.unwrap_or(piece.len()));
            let normal = path.contains("/../").then(|| files::normalize(path.as_ref()));
            short.extend([
                prefix.real.as_str(),
                normal.as_ref().map_or(path, |it| it.as_str()),
                rest,
            ]);
        }
        short.into()
    })
}

/// The pieces of `log`, each with its context before it and its source lines and notes after it.
pub fn split(log: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let (mut start, mut end) = (0, 0);
    let (mut has_warning, mut follows_blank) = (false, false);
    for line in log.split_inclusive('\n') {
        let continues = line.starts_with(char::is_whitespace) || line.contains(": note: ");
        if !continues && (has_warning || follows_blank) {
            pieces.push(&log[start..end]);
            (start, has_warning) = (end, false);
        }
        has_warning |= !continues && line.contains(" warning");
        follows_blank = line.trim().is_empty();
        end += line.len();
    }
    pieces.extend((start < end).then(|| &log[start..]));
    pieces
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_toolchains_paths_are_shortened() {
        let roots =
            super::Roots::new("/p".as_ref(), "b".as_ref(), &[("/gcc".into(), "gcc".into())]);
        let log = "from /gcc/bin/../lib/../include/vector:63,\nsrc/../a.h:1: see '/gcc/bin/'";
        let short = "from /gcc/include/vector:63,\nsrc/../a.h:1: see '/gcc/bin/'";
        assert_eq!(super::shorten_paths(log, &roots), short);
    }

    #[test]
    fn each_diagnostic_keeps_its_lines() {
        let pieces = [
            "In file included from a.cu:1:\nb.h:2:2: warning: one\n    2 | #warning one\n",
            "a.cu:3:9: warning: \"X\" redefined\nb.h:1:9: note: it was defined here\n",
            "a.cu(7): warning #177-D: unused\n  int x;\n      ^\n\n",
            "Remark: The warnings can be suppressed\n\n",
            "ptxas info    : 0 bytes gmem\nptxas info    : Used 8 registers",
        ];
        assert_eq!(super::split(&pieces.concat()), pieces);
    }
}
