//! The one place where typed flags become the words of a tool.

use std::borrow::Cow;

use camino::{Utf8Path, Utf8PathBuf};
use indexmap::IndexSet;

use crate::cuda_arch::{Code, CudaArch};
use crate::flags::{Flags, Profile};
use crate::language::{Language, Standard};
use crate::libraries::Link;

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).to_vec()
}

/// A path as an argument that no tool takes for an option or a response file.
pub fn operand(path: &Utf8Path) -> String {
    if path.as_str().starts_with(['-', '@']) { format!("./{path}") } else { path.to_string() }
}

/// How much to optimise and to record, in words that every compiler takes.
pub fn for_profile(flags: &Flags, profile: Profile) -> Vec<String> {
    let is_release = profile == Profile::Release;
    let level = flags.opt_level.unwrap_or(if is_release { 3 } else { 0 });
    let mut args = vec![format!("-O{level}")];
    args.extend(is_release.then(|| "-DNDEBUG".into()));
    args.extend(flags.has_debug_information(profile).then(|| "-g".into()));
    args
}

/// What nvcc needs besides, to record the lines of device code. It warns that `-G` overrides that.
pub fn line_information(flags: &Flags, profile: Profile) -> Option<String> {
    let has_more = flags.cuda.iter().any(|flag| flag == "-G" || flag == "--device-debug");
    (flags.has_debug_information(profile) && !has_more).then(|| "-lineinfo".into())
}

/// For GCC or Clang.
pub fn for_compiler(flags: &Flags, language: Language, profile: Profile) -> Vec<String> {
    let mut args = for_profile(flags, profile);
    let standard = if language == Language::C { flags.c_standard } else { flags.cxx_standard };
    args.extend(standard.map(|standard| format!("-std={standard}")));
    args.extend(preprocessor(flags).into_iter().flatten());
    args.extend(host_half(flags, language));
    args
}

/// For nvcc, which is to call `host_compiler` with `host_args`.
pub fn for_nvcc(
    flags: &Flags,
    profile: Profile,
    host_compiler: &Utf8Path,
    host_args: &[String],
) -> Vec<String> {
    let mut args = words(["-ccbin", host_compiler.as_str()]);
    args.extend(for_profile(flags, profile));
    args.extend(line_information(flags, profile));
    let mut host = host_args.to_vec();
    if let Some(standard) = flags.cxx_standard {
        let year = standard.year.max(flags.nvcc_standard.map_or(0, |least| least.year));
        let standard = Standard { year, ..standard };
        args.push(format!("-std=c++{:02}", standard.year % 100));
        host.extend(standard.gnu.then(|| format!("-std={standard}")));
    }
    // nvcc splits its own options at commas and hands them to a shell. What would not survive that
    // goes to the host compiler, which does all preprocessing; whole lists do, to keep their order.
    for list in preprocessor(flags) {
        match list.iter().all(|word| is_plain(word)) {
            true => args.extend(list),
            false => host.extend(list),
        }
    }
    host.extend(host_half(flags, Language::Cuda));
    args.extend(for_host_compiler(&host));
    args.extend_from_slice(&flags.cuda);
    args
}

/// nvcc's words for these of its host compiler. A forced include is nvcc's own to make: the host
/// compiler would repeat it in the last compile, whose text has it already.
pub fn for_host_compiler(host: &[String]) -> Vec<String> {
    let (mut args, mut host) = (Vec::new(), host.iter());
    while let Some(word) = host.next() {
        args.extend(match (word == "-include").then(|| host.next()).flatten() {
            Some(header) => [word.clone(), for_list(header)],
            None => through_nvcc(word),
        });
    }
    args
}

/// Hands one word to nvcc's host compiler, unharmed by nvcc's lists and by its shell.
pub fn through_nvcc(word: &str) -> [String; 2] {
    ["-Xcompiler".to_owned(), for_list(&quote(word))]
}

/// One element of the lists that nvcc's options take.
fn for_list(text: &str) -> String {
    let escape = |c: char| matches!(c, '\\' | ',' | '"').then_some('\\');
    text.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect()
}

fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+=./:@%".contains(c))
}

/// One word for a POSIX shell.
pub fn quote(word: &str) -> Cow<'_, str> {
    match is_plain(&word.replace(',', "")) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")).into(),
    }
}

/// A command as it could be typed.
pub fn command_line<'a>(argv: impl IntoIterator<Item = &'a str>) -> String {
    argv.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// Defines, includes, system includes and forced includes.
fn preprocessor(flags: &Flags) -> [Vec<String>; 4] {
    let pairs = |option: &str, paths: &IndexSet<Utf8PathBuf>| {
        paths.iter().flat_map(|path| [option.to_owned(), operand(path)]).collect()
    };
    [
        flags.defines.iter().map(|define| format!("-D{define}")).collect(),
        flags.includes.iter().map(|dir| format!("-I{}", operand(dir))).collect(),
        pairs("-isystem", &flags.system_includes),
        pairs("-include", &flags.forced_includes),
    ]
}

fn host_half(flags: &Flags, language: Language) -> Vec<String> {
    let pic = (flags.pic != Some(false)).then(|| "-fPIC".to_owned());
    let own = if language == Language::C { &flags.c } else { &flags.cxx };
    pic.into_iter().chain(flags.host.iter().chain(own).cloned()).collect()
}

/// Machine code for each architecture and PTX for the newest; with `lto`, what the device link
/// makes machine code from. `archs` are sorted.
pub fn gencodes(archs: &[CudaArch], lto: bool) -> Vec<String> {
    let mut codes = IndexSet::new();
    for arch in archs {
        let name = arch.name();
        let real = (arch.code != Code::Virtual).then_some(if lto { "lto" } else { "sm" });
        let ptx = (arch.has_ptx(archs) && (real.is_none() || !lto)).then_some("compute");
        let wanted = real
            .into_iter()
            .chain(ptx)
            .map(|kind| format!("arch=compute_{name},code={kind}_{name}"));
        codes.extend(wanted);
    }
    codes.into_iter().flat_map(|code| ["-gencode".to_owned(), code]).collect()
}

/// The same for Clang, which makes machine code for every architecture that it compiles for.
pub fn offload_archs(archs: &[CudaArch]) -> Vec<String> {
    let all = archs.iter().map(|arch| format!("--offload-arch=sm_{}", arch.name()));
    let ptx = archs.iter().filter(|arch| arch.has_ptx(archs));
    let ptx = ptx.map(|arch| format!("--cuda-include-ptx=sm_{}", arch.name()));
    IndexSet::<_>::from_iter(all.chain(["--no-cuda-include-ptx=all".into()]).chain(ptx))
        .into_iter()
        .collect()
}

/// Hands one word to the linker. `-Wl,` would split it at commas.
pub fn to_linker(option: &str, value: &str) -> Vec<String> {
    match value.contains(',') {
        true => words(["-Xlinker", option, "-Xlinker", value]),
        false => vec![format!("-Wl,{option},{value}")],
    }
}

pub fn link(link: &Link) -> Vec<String> {
    match link {
        Link::File(path) => vec![operand(path)],
        Link::Name(name) => vec![format!("-l{name}")],
        Link::Framework(name) => words(["-framework", name]),
        Link::Flag(flag) => vec![flag.clone()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_is_for_the_newest_architecture_and_for_virtual_ones() {
        let codes = |archs: &[&str], lto| {
            let archs: Vec<CudaArch> = archs.iter().map(|arch| arch.parse().unwrap()).collect();
            gencodes(&archs, lto)
                .iter()
                .filter_map(|word| Some(word.split_once("code=")?.1.to_owned()))
                .collect::<Vec<_>>()
        };
        assert_eq!(codes(&["80", "90a"], false), ["sm_80", "compute_80", "sm_90a", "compute_90a"]);
        assert_eq!(codes(&["80", "90", "100f"], false)[..3], ["sm_80", "sm_90", "compute_90"]);
        assert_eq!(codes(&["80-real", "90a"], false), ["sm_80", "sm_90a", "compute_90a"]);
        assert_eq!(codes(&["75-virtual", "86-real"], false), ["compute_75", "sm_86"]);
        assert_eq!(codes(&["80", "86"], true), ["lto_80", "lto_86"]);
    }

    proptest::proptest! {
        #[test]
        fn a_word_for_the_host_compiler_comes_back_whole(word in "[ -~]+") {
            let [_, value] = through_nvcc(&word);
            assert_eq!(crate::options::host_words(&value), [word]);
        }
    }
}
