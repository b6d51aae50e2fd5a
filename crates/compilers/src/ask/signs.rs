//! Words in sources and options which show that a compile rests on something other than files: the
//! clock, the processor, the GPUs, or the place of the project.

use std::fs::File;
use std::io::Read;
use std::sync::{LazyLock, Mutex};

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::Stamp;
use gpukiln_engine::{Command, Roots, Unseen, roots};
use memchr::memmem;
use rustc_hash::FxHashMap;

use crate::language::{Language, is_header};

/// The macro that names all the architectures of a CUDA compile.
pub const ARCH_LIST: &str = "__CUDA_ARCH_LIST__";

/// How much of a file is read to tell that it is not text.
const SNIFFED: u64 = 512;

#[derive(Clone, Copy, Default)]
pub struct Signs {
    /// `SOURCE_DATE_EPOCH` fixes the date and the time, but not a file's own.
    has_date: bool,
    has_file_time: bool,
    has_file_name: bool,
    has_native_processor: bool,
    has_native_gpu: bool,
    pub has_assembler_input: bool,
    pub has_arch_list: bool,
}

pub fn in_text(text: &[u8]) -> Signs {
    let has =
        |words: &[&str]| words.iter().any(|word| memmem::find(text, word.as_bytes()).is_some());
    let natives = || memmem::find_iter(text, "native").map(|at| &text[..at]);
    let follows =
        |before: &[u8], options: &[&str]| options.iter().any(|it| before.ends_with(it.as_bytes()));
    // `.include "x"` in assembly or in a string, and not a member that has this name.
    let includes = memmem::find_iter(text, ".include").map(|at| text[at + 8..].trim_ascii_start());
    Signs {
        has_date: has(&["__DATE__", "__TIME__"]),
        has_file_time: has(&["__TIMESTAMP__"]),
        has_file_name: has(&["__FILE__", "__BASE_FILE__", "__builtin_FILE", "source_location"]),
        has_native_processor: natives().any(|it| follows(it, &["-march=", "-mtune=", "-mcpu="])),
        has_native_gpu: natives()
            .any(|it| follows(it, &["-arch=", "-arch ", "architecture=", "architecture "])),
        has_arch_list: has(&[ARCH_LIST]),
        has_assembler_input: has(&[".incbin", ".INCBIN"])
            || includes.into_iter().any(|rest| rest.starts_with(b"\"") || rest.starts_with(b"\\")),
    }
}

/// Reads each file once for all the steps of a build.
pub fn in_file(file: &Utf8Path) -> Signs {
    type Read = FxHashMap<(Utf8PathBuf, Option<Stamp>), Signs>;
    static READ: LazyLock<Mutex<Read>> = LazyLock::new(Mutex::default);
    let key = (file.to_owned(), Stamp::of(file));
    if let Some(known) = READ.lock().unwrap().get(&key) {
        return *known;
    }
    let mut signs = in_text(&text_of(file).unwrap_or_default());
    // In a source, an option can only be a comment.
    if is_header(file) || Language::of_file(file).is_some() {
        (signs.has_native_processor, signs.has_native_gpu) = (false, false);
    }
    *READ.lock().unwrap().entry(key).or_insert(signs)
}

fn text_of(path: &Utf8Path) -> Option<Vec<u8>> {
    let (mut file, mut text) = (File::open(path).ok()?, vec![]);
    (&mut file).take(SNIFFED).read_to_end(&mut text).ok().filter(|_| !text.contains(&0))?;
    file.read_to_end(&mut text).ok().map(|_| text)
}

pub fn unseen(command: &Command, roots: &Roots, read: &[&Utf8Path]) -> Unseen {
    let line = command.argv().collect::<Vec<_>>().join(" ");
    let ambient = command.ambient.values().filter(|_| command.heeds_ambient);
    let variables: Vec<&str> = command.env.values().chain(ambient).map(String::as_str).collect();
    let given = in_text(format!("{line} {}", variables.join(" ")).as_bytes());
    let files = read.iter().map(|file| (roots.spelling(file), in_file(file)));
    let has_clock = !command.env.contains_key("SOURCE_DATE_EPOCH");
    // Its name then gets into the program, and not always as text that we could find there.
    let names_project = roots::mentions(&line, roots.project.as_str())
        && !line.contains(&format!("-ffile-prefix-map={}=", roots.project));

    let mut unseen = Unseen::default();
    for (source, signs) in [("its command".as_ref(), given)].into_iter().chain(files) {
        unseen.processor |= signs.has_native_processor;
        unseen.project |= names_project && signs.has_file_name && source.is_relative();
        if signs.has_file_time || has_clock && signs.has_date {
            unseen.doubt = Some(format!("{source} asks for the time"));
        }
        if signs.has_native_gpu {
            unseen.doubt = Some(format!("{source} asks for this machine's GPUs"));
        }
    }
    unseen
}
