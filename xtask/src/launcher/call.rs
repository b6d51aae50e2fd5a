//! Tells a plain compile, whose every effect we know, from any other call of a compiler.

use camino::Utf8Path;

use crate::env::Env;
use crate::language::Language;

/// Options that make a compiler stop elsewhere, write further files, or read ones that its depfile
/// does not list. Each entry is the start of an argument.
const NOT_PLAIN: &[&str] = &[
    "-E",
    "-S",
    "-Wp,",
    "-Winvalid-pch",
    "-include-pch",
    "-emit-pch",
    "-fmodule",
    "-fdeps-",
    "-fprofile",
    "-fauto-profile",
    "-ftest-coverage",
    "--coverage",
    "-gsplit-dwarf",
    "-fstack-usage",
    "-ftime-trace",
    "-fdump-",
    "-fopt-info",
    "-fsave-",
    "-fcallgraph",
    "-fplugin",
    "-fsanitize-ignorelist",
    "-fsanitize-blacklist",
    "-fsyntax-only",
    "-save-temps",
    "--save-temps",
    "-keep",
    "--keep",
    "-specs",
    "--specs",
    "--config",
    "-dlink",
    "--device-link",
    "--serialize-diagnostics",
    "-MJ",
];

#[derive(Debug)]
pub struct Call {
    pub compiler: String,
    /// Set if the compiler is nvcc.
    pub host_compiler: Option<String>,
    pub language: Language,
    /// Without the options about the depfile.
    pub args: Vec<String>,
    pub source: String,
    pub output: String,
    /// Its path, and its target as make spells it.
    pub depfile: Option<(String, String)>,
}

impl Call {
    /// `None` for anything but one source to one object.
    pub fn parse(words: &[String], env: &Env) -> Option<Self> {
        let (compiler, rest) = words.split_first()?;
        let is_nvcc = Utf8Path::new(compiler).file_name()?.contains("nvcc");
        let ambient = |name| env.get(name).filter(|_| is_nvcc).map_or(Some(vec![]), shlex::split);
        let all = [
            ambient("NVCC_PREPEND_FLAGS")?,
            expand_files(rest, env)?,
            ambient("NVCC_APPEND_FLAGS")?,
        ]
        .concat();

        let (mut args, mut sources) = (Vec::new(), Vec::new());
        let (mut compiles, mut wants_depfile) = (false, false);
        let [mut output, mut depfile, mut target, mut named_language, mut ccbin] =
            [const { None }; 5];
        let mut words = all.into_iter();
        while let Some(word) = words.next() {
            let slot = match word.as_str() {
                "-MD" | "-MMD" | "-MP" => {
                    wants_depfile |= word != "-MP";
                    continue;
                }
                "-MF" | "-MT" | "-MQ" => {
                    *if word == "-MF" { &mut depfile } else { &mut target } = Some(words.next()?);
                    continue;
                }
                "-M" | "-MM" | "-" | "-v" => return None,
                _ if NOT_PLAIN.iter().any(|start| word.starts_with(start)) => return None,
                "-o" => Some(&mut output),
                "-x" => Some(&mut named_language),
                "-ccbin" | "--compiler-bindir" => Some(&mut ccbin),
                "-include" | "-I" | "-isystem" | "-D" => Some(&mut None),
                _ => None,
            };
            compiles |= matches!(word.as_str(), "-c" | "-dc");
            let value = slot.map(|slot| slot.insert(words.next().unwrap_or_default()).clone());
            if let Some(path) =
                word.strip_prefix("-ccbin=").or(word.strip_prefix("--compiler-bindir="))
            {
                ccbin = Some(path.to_owned());
            }
            let language = Language::of_file(Utf8Path::new(&word));
            sources.extend(
                language
                    .filter(|_| !word.starts_with('-'))
                    .map(|language| (word.clone(), language)),
            );
            args.extend([word].into_iter().chain(value));
        }

        let ([(source, by_name)], Some(output), true) = (&sources[..], output, compiles) else {
            return None;
        };
        let language = match named_language.as_deref() {
            None => *by_name,
            Some("cu") => Language::Cuda,
            Some(name) => name.parse().ok()?,
        };
        // nvcc only hands other languages on, and Clang's own CUDA mode runs tools that we do not know.
        if is_nvcc != (language == Language::Cuda) {
            return None;
        }
        let ccbin =
            ccbin.or(env.get("NVCC_CCBIN").map(str::to_owned)).unwrap_or_else(|| "gcc".into());
        let in_folder =
            |path: String| if env.absolute(&path).is_dir() { format!("{path}/gcc") } else { path };
        let host_compiler = is_nvcc.then(|| in_folder(ccbin));
        if let Some(host) = host_compiler.as_ref().filter(|_| {
            !args
                .iter()
                .any(|arg| arg.starts_with("-ccbin") || arg.starts_with("--compiler-bindir"))
        }) {
            args.splice(..0, ["-ccbin".to_owned(), env.which(host)?.into()]);
        }
        let depfile = wants_depfile.then(|| {
            let usual = Utf8Path::new(&output).with_extension("d").into();
            (
                depfile.unwrap_or(usual),
                target.map_or_else(
                    || output.replace(' ', "\\ "),
                    |target| target.replace(' ', "\\ ").replace("\\\\ ", "\\ "),
                ),
            )
        });
        let written = [&output].into_iter().chain(depfile.iter().map(|(path, _)| path));
        if !written.into_iter().all(|path| crate::files::is_replaceable(&env.cwd.join(path))) {
            return None;
        }
        Some(Self {
            compiler: compiler.clone(),
            host_compiler,
            language,
            source: source.clone(),
            args,
            output,
            depfile,
        })
    }
}

/// Puts the words of `@FILE` and of nvcc's `--options-file FILE` in their place.
fn expand_files(words: &[String], env: &Env) -> Option<Vec<String>> {
    let mut expanded = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let file = if word == "--options-file" {
            Some(words.next()?.as_str())
        } else {
            word.strip_prefix('@')
        };
        match file {
            Some(file) => {
                expanded.extend(shlex::split(&std::fs::read_to_string(env.absolute(file)).ok()?)?)
            }
            None => expanded.push(word.clone()),
        }
    }
    expanded.iter().all(|word| !word.starts_with('@')).then_some(expanded)
}
