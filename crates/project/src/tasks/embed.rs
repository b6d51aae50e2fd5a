//! Turns an OpenCL source, with its includes in place, into a C array.

use std::fmt::Write;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Result, files, text};
use gpukiln_engine::{Step, Task, Work};

/// Writes the C source that holds one kernel file.
pub struct Embed {
    pub symbol: String,
    pub include_dirs: Vec<Utf8PathBuf>,
}

impl Work for Embed {
    fn describe(&self, hash: &mut Fingerprint) {
        hash.add_value(&(&self.symbol, &self.include_dirs));
    }
}

impl Task for Embed {
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let mut inliner = Inliner {
            root,
            include_dirs: &self.include_dirs,
            open: vec![],
            consulted: vec![],
            text: vec![],
        };
        inliner.inline(&step.inputs[0])?;
        // Numbers and not a string, which has a length limit and reads trigraphs.
        let mut source = format!("#include <stddef.h>\nconst char {}[] = {{\n", self.symbol);
        for row in inliner.text.chunks(24) {
            for byte in row {
                _ = if byte.is_ascii() {
                    write!(source, "{byte},")
                } else {
                    write!(source, "'\\x{byte:x}',")
                };
            }
            source.push('\n');
        }
        source += &format!("0}};\nconst size_t {}_size = {};\n", self.symbol, inliner.text.len());
        files::write_atomically(&root.join(&step.outputs[0]), source)?;
        Ok(inliner.consulted)
    }
}

/// Puts included files in place of their `#include` lines. Everything else is left for the OpenCL
/// compiler, which alone knows the macros of the device and of the program's build options.
struct Inliner<'a> {
    root: &'a Utf8Path,
    include_dirs: &'a [Utf8PathBuf],
    open: Vec<Utf8PathBuf>,
    consulted: Vec<Utf8PathBuf>,
    text: Vec<u8>,
}

impl Inliner<'_> {
    fn inline(&mut self, file: &Utf8Path) -> Result<()> {
        let bytes = &text::read_plain(&self.root.join(file)).cannot("read", file)?;
        self.open.push(file.to_owned());
        let (mut in_comment, mut is_guarded) = (false, false);
        for (index, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
            let text = String::from_utf8_lossy(line);
            let directive =
                text.trim_start().strip_prefix('#').map(str::trim_start).filter(|_| !in_comment);
            in_comment = ends_in_comment(&text, in_comment);
            if directive.is_some_and(|directive| {
                directive.split_whitespace().take(2).eq(["pragma", "once"])
            }) && !is_guarded
            {
                is_guarded = true;
                let guard = format!("GPUKILN_ONCE_{}", Fingerprint::default().add(bytes).short());
                self.text.extend(format!("#ifndef {guard}\n#define {guard}\n").bytes());
                self.mark(index + 2, file);
                continue;
            }
            match directive.and_then(|directive| self.resolve(directive, file)) {
                None => self.text.extend_from_slice(line),
                // A file that includes itself relies on a guard, which would make this empty.
                Some(included) if self.open.contains(&included) => self.text.push(b'\n'),
                Some(included) => {
                    self.mark(1, &included);
                    self.inline(&included)?;
                    self.mark(index + 2 - usize::from(in_comment), file);
                    self.text.extend(if in_comment { "/*\n" } else { "" }.bytes());
                }
            }
        }
        self.text.extend(if is_guarded { "\n#endif\n" } else { "" }.bytes());
        self.open.pop();
        Ok(())
    }

    /// The file that an `#include` names, if it is one of the project's.
    fn resolve(&mut self, directive: &str, from: &Utf8Path) -> Option<Utf8PathBuf> {
        let operand = directive.strip_prefix("include")?.trim_start();
        let (name, beside) = match operand.strip_prefix('"') {
            Some(rest) => (rest.split_once('"')?.0, from.parent()),
            None => (operand.strip_prefix('<')?.split_once('>')?.0, None),
        };
        let mut candidates = beside
            .into_iter()
            .chain(self.include_dirs.iter().map(AsRef::as_ref))
            .map(|dir| files::normalize(&dir.join(name)));
        candidates.find(|candidate| {
            self.consulted.push(candidate.clone());
            self.root.join(candidate).is_file()
        })
    }

    /// Keeps the driver's messages pointing at the right line, by a name that holds no folder.
    fn mark(&mut self, line: usize, file: &Utf8Path) {
        if self.text.last().is_some_and(|&byte| byte != b'\n') {
            self.text.push(b'\n');
        }
        let name = file.file_name().unwrap_or_default().replace(['"', '\\'], "_");
        self.text.extend(format!("#line {line} \"{name}\"\n").bytes());
    }
}

fn ends_in_comment(line: &str, mut in_comment: bool) -> bool {
    let (mut rest, mut in_string) = (line.as_bytes(), false);
    while let [first, tail @ ..] = rest {
        let skip;
        (in_comment, in_string, skip) = match (in_comment, in_string, first, tail.first()) {
            (true, _, b'*', Some(b'/')) => (false, false, 2),
            (false, false, b'/', Some(b'*')) => (true, false, 2),
            (false, false, b'/', Some(b'/')) => return false,
            (false, true, b'\\', Some(_)) => (false, true, 2),
            (false, _, b'"', _) => (false, !in_string, 1),
            _ => (in_comment, in_string, 1),
        };
        rest = &rest[skip..];
    }
    in_comment
}
