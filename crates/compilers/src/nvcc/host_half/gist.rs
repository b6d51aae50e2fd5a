//! What the host compiler makes of its text, as one or two hashes.
//!
//! The first is of the text after preprocessing, in which device code is gone. The second also leaves
//! out line numbers, so it survives a kernel that grows. It is there only where no object could show them.

use std::fs;

use camino::Utf8Path;
use gpukiln_base::{Digest, Fingerprint, IoContext, Result};
use gpukiln_engine::{Finisher, Step};
use memchr::memmem;

use crate::nvcc::markers::{self, Marker, Replacement};

/// By these, GCC may put a line number into code.
const NUMBERING: &[&str] =
    &["__builtin_LINE", "__builtin_source_location", "omp target", "omp error"];

/// Replaces the preprocessed text that is its step's output with the hashes.
pub struct Summarise {
    pub prefixes: Vec<Replacement>,
    /// The compiler's options put no line number into the object.
    pub may_renumber: bool,
}

impl Finisher for Summarise {
    fn settings(&self) -> Vec<&str> {
        let prefixes = self.prefixes.iter().flat_map(|prefix| [&*prefix.from, &prefix.to]);
        prefixes.chain(["gist"]).collect()
    }

    fn finish(&self, step: &Step, root: &Utf8Path) -> Result<()> {
        let read = |path| fs::read(root.join(path)).cannot("read", path);
        let text = markers::rename_in_line_markers(&read(&step.outputs[0])?, &self.prefixes);
        let mut whole = Fingerprint::default();
        whole.add(&text);
        // Debug information has columns, which preprocessing does not keep.
        for input in &step.inputs {
            whole.add_all(compiled_lines(&read(input)?));
        }
        let unnumbered = self.may_renumber.then(|| without_line_numbers(&text)).flatten();
        let hashes = [whole.finish()].into_iter().chain(unnumbered).flat_map(|it| *it.as_bytes());
        fs::write(root.join(&step.outputs[0]), Vec::from_iter(hashes))
            .cannot("write", &step.outputs[0])
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

/// cudafe++ nests nothing in its `#if 0` blocks.
fn compiled_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut is_skipped = false;
    lines(text).filter(move |line| {
        is_skipped = *line == b"#if 0" || is_skipped && *line != b"#endif";
        !is_skipped && !line.starts_with(b"# ")
    })
}

fn without_line_numbers(text: &[u8]) -> Option<Digest> {
    // In a raw string, an empty line or a marker is content.
    let opens_raw_string = |at: usize| {
        let delimiter = text[at + 2..].iter().take(17);
        delimiter.take_while(|byte| byte.is_ascii_graphic() && **byte != b')').any(|&it| it == b'(')
    };
    if memmem::find_iter(text, "R\"").any(opens_raw_string)
        || NUMBERING.iter().any(|word| memmem::find(text, word.as_bytes()).is_some())
    {
        return None;
    }
    let (mut hash, mut place) =
        (Fingerprint::roomy(), Marker { line: 0, file: b"", is_system: false });
    let mut previous = (place.file, place.line);
    for line in lines(text) {
        if let Some(marker) = Marker::read(line) {
            place = marker;
            continue;
        }
        if !line.trim_ascii().is_empty() {
            // Without optimisation, GCC keeps a jump that leads to another line.
            let is_same_line = previous == (place.file, place.line);
            hash.add(if previous.0 == place.file { b"" } else { place.file });
            hash.add([is_same_line, place.is_system].map(u8::from)).add(line);
            previous = (place.file, place.line);
        }
        place.line += 1;
    }
    Some(hash.finish())
}
