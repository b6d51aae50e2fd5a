//! Reads what `nvcc --dryrun` prints: some variables, then one line of shell for each step.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, Variables, platform};
use gpukiln_engine::Tool;

use super::Understood;
use super::call::KEEP;
use super::host_half::{Embedding, HostUse};
use crate::flags;
use crate::options::Driver;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Preprocess,
    Cudafe,
    Cicc,
    Ptxas,
    Nvlink,
    Fatbinary,
    HostCompile,
}

#[derive(Debug)]
pub struct Line {
    pub stage: Stage,
    pub tool: Arc<Tool>,
    /// With the call's placeholders.
    pub args: Vec<String>,
}

impl Line {
    /// The value of an option, written as one word with `=` or as two.
    pub fn value(&self, option: &str) -> Option<&str> {
        self.args.iter().enumerate().find_map(|(at, arg)| match arg.strip_prefix(option)? {
            "" => self.args.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }
}

#[derive(Debug)]
pub struct Listing {
    pub lines: Vec<Line>,
    pub env: Arc<Variables>,
    /// For the tools that run in the folder of intermediate files. cicc writes its working folder
    /// into line information, and takes the name from `PWD`.
    pub placeless_env: Arc<Variables>,
    /// What nvcc says of the command line itself, such as that an architecture is deprecated.
    pub warnings: Vec<String>,
    /// The kind of the host compiler. `None` for a wrapper, which may read any variable.
    pub host: Option<Driver>,
    pub host_use: HostUse,
    /// What its fatbinary makes of no code at all, if that is known.
    pub empty_fatbin: Option<Embedding>,
}

impl Listing {
    pub fn parse(text: &str, env: &Variables, nvcc: &Tool, host: &Tool) -> Understood<Self> {
        let mut env = env.clone();
        let (mut lines, mut warnings) = (vec![], vec![]);
        let mut tools = Tools { nvcc, host, found: vec![] };
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let Some(line) = line.strip_prefix("#$ ") else {
                warnings.push(line.to_owned());
                continue;
            };
            match line.split_once('=') {
                // Names with an underscore in front serve only to fill in nvcc.profile.
                Some((name, _)) if name.starts_with('_') => {}
                Some((name, value)) if flags::is_identifier(name) => {
                    env.insert(name.into(), value.into());
                }
                _ => {
                    let words = words(line, &env)
                        .ok_or_else(|| format!("its plan needs a shell for `{}`", line.trim()))?;
                    match &words[..] {
                        [program, file] if program == "rm" && file.starts_with(KEEP) => {}
                        [program, args @ ..] => lines.push(tools.line(program, args, &env)?),
                        [] => {}
                    }
                }
            }
        }
        let mut placeless_env = env.clone();
        placeless_env.extend(platform::WORKING_FOLDER.map(|here| ("PWD".into(), here.into())));
        Ok(Self {
            lines,
            env: env.into(),
            placeless_env: placeless_env.into(),
            warnings,
            host: None,
            host_use: HostUse::Unusual,
            empty_fatbin: None,
        })
    }
}

/// Finds each program of a listing once.
struct Tools<'a> {
    nvcc: &'a Tool,
    host: &'a Tool,
    found: Vec<(String, Arc<Tool>)>,
}

impl Tools<'_> {
    fn line(&mut self, program: &str, args: &[String], env: &Variables) -> Understood<Line> {
        let has = |option: &str| args.iter().any(|arg| arg == option);
        let name = Utf8Path::new(program).file_name().unwrap_or(program);
        let unknown = || format!("its plan has the unknown step `{name}`");
        let stage = match name {
            "cudafe++" => Stage::Cudafe,
            "cicc" => Stage::Cicc,
            "ptxas" => Stage::Ptxas,
            "nvlink" => Stage::Nvlink,
            "fatbinary" => Stage::Fatbinary,
            _ if has("-E") => Stage::Preprocess,
            _ if has("-c") => Stage::HostCompile,
            _ => return Err(unknown()),
        };
        if let Some((_, tool)) = self.found.iter().find(|(known, _)| known == program) {
            return Ok(Line { stage, tool: tool.clone(), args: args.into() });
        }
        let path = locate(program, env);
        let tool = Arc::new(if matches!(stage, Stage::Preprocess | Stage::HostCompile) {
            if !is_same_file(&path, &self.host.path) {
                return Err(format!("its host compiler is {path}, not {}", self.host.path));
            }
            Tool::new(path, self.host.identity)
        } else {
            let mut identity = Fingerprint::default();
            Tool::new(path, identity.add(self.nvcc.identity.as_bytes()).add(name).finish())
        });
        self.found.push((program.into(), tool.clone()));
        Ok(Line { stage, tool, args: args.into() })
    }
}

/// The file that the shell would run.
fn locate(program: &str, env: &Variables) -> Utf8PathBuf {
    let folders = env.get("PATH").filter(|_| !program.contains('/')).map(|path| path.split(':'));
    let mut places =
        folders.into_iter().flatten().map(|folder| Utf8Path::new(folder).join(program));
    places.find(|place| place.is_absolute() && place.is_file()).unwrap_or_else(|| program.into())
}

fn is_same_file(a: &Utf8Path, b: &Utf8Path) -> bool {
    a == b || a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

/// The words of a line, unless it asks more of a shell than quoting.
fn words(line: &str, env: &Variables) -> Option<Vec<String>> {
    let (folder, line) = match line.strip_prefix("\"$CICC_PATH") {
        Some(rest) => (env.get("CICC_PATH")?.as_str(), format!("\"{rest}")),
        None => ("", line.into()),
    };
    let (mut quote, mut escaped) = (None, false);
    for c in line.chars() {
        match (quote, c) {
            _ if escaped => escaped = false,
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => escaped = true,
            (_, '$' | '`') | (None, '<' | '>' | '|' | '&' | ';' | '(' | ')' | '*' | '?') => {
                return None;
            }
            _ => {}
        }
    }
    let mut words = shlex::split(&line)?;
    words.first_mut()?.insert_str(0, folder);
    Some(words)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Understood<Listing> {
        let tool = |path| Tool::new(path, blake3::hash(b""));
        Listing::parse(text, &Variables::new(), &tool("/cuda/bin/nvcc"), &tool("/host/bin/c++"))
    }

    /// A word, and one of the ways to write it for a shell.
    fn quoted() -> impl Strategy<Value = (String, String)> {
        (r#"[-a-zé=,/ "'$`\\#;*(<]{1,10}"#, 0..3).prop_map(|(word, style)| {
            let escape = |special: &str| -> String {
                let escaped = |c| special.contains(c).then_some('\\').into_iter().chain([c]);
                word.chars().flat_map(escaped).collect()
            };
            let text = match style {
                0 => format!("'{}'", word.replace('\'', r"'\''")),
                1 => format!("\"{}\"", escape("\"$`\\")),
                _ => escape(" \"'$`\\#;*(<"),
            };
            (word, text)
        })
    }

    proptest! {
        #[test]
        fn a_step_has_the_words_that_a_shell_would_give_it(
            words in prop::collection::vec(quoted(), 0..6),
            end in "\r?\n",
        ) {
            let (words, texts): (Vec<String>, Vec<String>) = words.into_iter().unzip();
            let args = texts.join("  ");
            let text = format!("#$ CICC_PATH=/a b{end}#$ \"$CICC_PATH/cicc\" {args}{end}");
            let listing = parse(&text).unwrap();
            prop_assert_eq!(listing.lines[0].tool.path.as_str(), "/a b/cicc");
            prop_assert_eq!(&listing.lines[0].args, &words);
        }

        #[test]
        fn a_step_that_needs_a_shell_is_never_taken_for_plain_words(
            (_, before) in quoted(),
            operator in "[$`<>|&;(*?]",
        ) {
            let why = parse(&format!("#$ ptxas {before}{operator}x")).unwrap_err();
            prop_assert!(why.contains("needs a shell"), "{why}");
        }

        #[test]
        fn a_damaged_plan_is_refused_or_loses_no_step(
            at: prop::sample::Index,
            noise in r#"[ "'$\\=é#]{1,3}"#,
        ) {
            let plan = ["/host/bin/c++ -E a.cu", "cudafe++ a.ii", "ptxas -arch=sm_80 \"a.ptx\""];
            let mut lines = plan.map(String::from);
            let line = &mut lines[at.index(3)];
            line.insert_str(1 + at.index(1000) % line.len(), &noise);
            if let Ok(listing) = parse(&lines.map(|line| format!("#$ {line}\n")).concat()) {
                prop_assert_eq!(listing.lines.len() + listing.env.len(), 3);
            }
        }
    }
}
