//! Asks a C or C++ compiler what it is.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{
    Answer, Arch, Error, Os, Platform, Question, Result, Variables, Version, files,
};
use gpukiln_compilers::Language;
use gpukiln_engine::Tool;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::Workshop;
use crate::facts::{Facts, Family, Source};

pub struct Compiler {
    pub tool: Tool,
    pub family: Family,
    pub version: Version,
    pub glibc: Option<Version>,
    /// The deployment target.
    pub macos: Option<Version>,
    pub platform: Option<Platform>,
}

#[derive(Serialize, Deserialize)]
struct Answers {
    family: Family,
    version: Version,
    glibc: Option<Version>,
    macos: Option<Version>,
    platform: Option<Platform>,
    include_dirs: Vec<Utf8PathBuf>,
    library_dirs: Vec<Utf8PathBuf>,
    /// The driver, the programs that it starts, and what it links unasked.
    components: Vec<Utf8PathBuf>,
}

impl Compiler {
    /// `words` are the program's path and the arguments that are part of its name.
    pub fn probe(
        workshop: &Workshop<'_>,
        words: &[String],
        language: Language,
        env: &Variables,
    ) -> Result<Self> {
        let call = Question {
            program: words[0].as_ref(),
            args: &words[1..],
            env,
            stdin: language.as_str(),
        };
        let report = workshop.context.probes.remember("compiler", &call.fingerprint(), || {
            let report = Answers::ask(call, language, workshop.target.source)?;
            let sources = report.components.clone();
            Ok((report, sources))
        })?;
        let Answers {
            family,
            version,
            glibc,
            macos,
            platform,
            include_dirs,
            library_dirs,
            components,
        } = report;
        let tool = Tool {
            path: call.program.into(),
            args: call.args.to_vec(),
            identity: workshop.identify(&components)?,
            include_dirs,
            library_dirs,
        };
        Ok(Self { tool, family, version, glibc, macos, platform })
    }

    pub fn record_in(&self, facts: &mut Facts) {
        facts.versions.remove(facts.family.as_str());
        facts.family = self.family;
        facts.versions.insert(self.family.to_string(), self.version.clone());
        facts.versions.extend(self.glibc.clone().map(|glibc| ("glibc".to_owned(), glibc)));
        if let Some(macos) = &self.macos {
            facts.versions.entry("macos".to_owned()).or_insert_with(|| macos.clone());
        }
    }
}

impl Answers {
    fn ask(call: Question<'_>, language: Language, source: Source) -> Result<Self> {
        let ask = |args: &[&str], stdin| {
            let args: Vec<String> =
                call.args.iter().cloned().chain(args.iter().map(|arg| arg.to_string())).collect();
            Question { args: &args, stdin, ..call }.ask()
        };
        // Any header of the C library brings glibc's version with it.
        let Answer { stdout, stderr, .. } =
            ask(&["-x", language.as_str(), "-E", "-dM", "-v", "-"], "#include <limits.h>\n")?;
        let macros: BTreeMap<&str, &str> = stdout
            .lines()
            .filter_map(|line| line.strip_prefix("#define ")?.split_once(' '))
            .collect();
        let version = |names: &[&str]| {
            names
                .iter()
                .map(|name| macros.get(name)?.parse().ok())
                .collect::<Option<Vec<u64>>>()
                .map(|numbers| Version::new(&numbers))
        };
        let clang = if macros.contains_key("__apple_build_version__") {
            Family::AppleClang
        } else {
            Family::Clang
        };
        let by_macros = (version(&["__clang_major__", "__clang_minor__", "__clang_patchlevel__"])
            .map(|version| (clang, version)))
        .or_else(|| {
            version(&["__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"])
                .map(|version| (Family::Gcc, version))
        });
        let by_banner = || read_banner(&ask(&["--version"], "").ok()?.stdout);
        let (family, compiler_version) = by_macros.or_else(by_banner).ok_or_else(|| {
            Error::unavailable(format!(
                "{} does not work as GCC or Clang for {language}",
                call.program
            ))
            .with_log(&stderr)
            .hint("install the compiler whole, or name another in CC and CXX")
        })?;

        let has = |name| macros.contains_key(name);
        let os = [("__linux__", Os::Linux), ("__APPLE__", Os::Macos)]
            .into_iter()
            .find(|(name, _)| has(*name));
        let arch = [("__x86_64__", Arch::X86_64), ("__aarch64__", Arch::Aarch64)]
            .into_iter()
            .find(|(name, _)| has(*name));

        let mut components = vec![call.program.to_owned()];
        if source == Source::System {
            let backend = if language == Language::C {
                "-print-prog-name=cc1"
            } else {
                "-print-prog-name=cc1plus"
            };
            for question in [
                backend,
                "-print-prog-name=as",
                "-print-prog-name=ld",
                "-print-file-name=libc.so.6",
                "-print-file-name=libstdc++.so",
            ] {
                let name = ask(&[question], "")?.stdout.trim().to_owned();
                let program = which::which_in(&name, call.env.get("PATH"), "/")
                    .ok()
                    .and_then(|path| path.try_into().ok());
                components.extend(
                    program.or(Some(Utf8PathBuf::from(name)).filter(|path| path.is_absolute())),
                );
            }
            // The compiler behind a launcher, as in `ccache gcc`.
            let behind = call
                .args
                .iter()
                .filter_map(|word| which::which_in(word, call.env.get("PATH"), "/").ok());
            components.extend(behind.filter_map(|path| Utf8PathBuf::try_from(path).ok()));
        }
        Ok(Self {
            family,
            version: compiler_version,
            glibc: version(&["__GLIBC__", "__GLIBC_MINOR__"]),
            macos: version(&["__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__"]).map(unpack_macos),
            platform: os.zip(arch).map(|((_, os), (_, arch))| Platform { os, arch }),
            include_dirs: include_dirs(&stderr),
            library_dirs: library_dirs(&ask(&["-print-search-dirs"], "")?.stdout),
            components,
        })
    }
}

/// 101300 is 10.13. Up to 10.9 the number had four digits.
fn unpack_macos(packed: Version) -> Version {
    match packed.major() {
        short @ ..10_000 => Version::new(&[short / 100, short / 10 % 10]),
        long => Version::new(&[long / 10_000, long / 100 % 100]),
    }
}

/// The family and version in the first line of `--version`.
fn read_banner(text: &str) -> Option<(Family, Version)> {
    let line = text.lines().next()?;
    if let Some((vendor, rest)) = line
        .split_once(" version ")
        .filter(|(name, _)| name.contains("clang") || name.contains("LLVM"))
    {
        return Some((
            if vendor.starts_with("Apple") { Family::AppleClang } else { Family::Clang },
            Version::leading(rest)?,
        ));
    }
    Some((Family::Gcc, Version::leading(line.split_once(") ")?.1)?))
}

/// Folders that do not exist yet come first, as the compiler does not say where they would rank.
fn include_dirs(verbose: &str) -> Vec<Utf8PathBuf> {
    let absent = verbose.lines().filter_map(|line| {
        line.strip_prefix("ignoring nonexistent directory \"")?.strip_suffix('"')
    });
    let listed = verbose.lines().skip_while(|line| !line.starts_with("#include <...>")).skip(1);
    let present = listed
        .map_while(|line| line.strip_prefix(' '))
        .filter(|line| !line.ends_with("(framework directory)"));
    absent.chain(present).map(|dir| files::normalize(dir.as_ref())).collect()
}

fn library_dirs(search_dirs: &str) -> Vec<Utf8PathBuf> {
    let list =
        search_dirs.lines().find_map(|line| line.strip_prefix("libraries: ")).unwrap_or_default();
    let dirs = list
        .trim_start_matches('=')
        .split(':')
        .filter_map(|dir| Utf8Path::new(dir).canonicalize_utf8().ok());
    dirs.collect::<IndexSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn banners() {
        for (banner, family, version) in [
            ("gcc (Ubuntu 5.4.0-6ubuntu1~16.04.12) 5.4.0 20160609", Family::Gcc, "5.4.0"),
            ("g++ (GCC) 14.2.1 20240912 (Red Hat 14.2.1-3)", Family::Gcc, "14.2.1"),
            ("Debian clang version 14.0.6", Family::Clang, "14.0.6"),
            ("Apple clang version 15.0.0 (clang-1500.3.9.4)", Family::AppleClang, "15.0.0"),
            ("Apple LLVM version 10.0.0 (clang-1000.11.45.5)", Family::AppleClang, "10.0.0"),
        ] {
            assert_eq!(read_banner(banner), Some((family, version.parse().unwrap())));
        }
        assert_eq!(read_banner("usage: cat [file]"), None);
    }

    proptest! {
        #[test]
        fn no_vendors_name_or_build_number_hides_the_version(
            vendor in "[B-Z][a-z]{0,8}( [0-9.~-]{1,8})?",
            version in r"[1-9][0-9]?(\.[0-9]){1,2}",
            rest in r"([-+ ][a-z0-9.() ]{0,12})?(\r?\n.*)?",
        ) {
            for (banner, family) in [
                (format!("gcc-13 ({vendor}) {version}{rest}"), Family::Gcc),
                (format!("{vendor} clang version {version}{rest}"), Family::Clang),
                (format!("Apple clang version {version}{rest}"), Family::AppleClang),
            ] {
                prop_assert_eq!(read_banner(&banner), Some((family, version.parse().unwrap())));
            }
        }
    }
}
