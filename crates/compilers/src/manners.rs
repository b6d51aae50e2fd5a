//! How compilers behave, as far as the engine has to know.

use camino::Utf8Path;
use gpukiln_engine::{Appetite, Habits, Reads, ResponseFile, Tool};

use crate::Language;

pub static HABITS: Habits = Habits {
    out_of_memory: &[
        "Killed signal terminated",
        "error: Killed",
        "command: Killed",
        "died due to signal 9",
        "virtual memory exhausted",
        "out of memory allocating",
        "ERROR: out of memory",
    ],
    breakdowns: &[
        "internal compiler error",
        "signal terminated program",
        "failed due to signal",
        "died due to signal",
        "terminated with signal",
        "error while loading shared libraries",
        "memory exhausted",
        "out of memory",
        "std::bad_alloc",
        "Cannot create temporary file",
        "unable to make temporary file",
        "Could not open output file",
    ],
    messages: diagnostics,
    is_text: is_define,
    response_file,
    uncommented: crate::comments::hash_without,
    packer: Some(&crate::shipping::Shipping),
    appetite: |command| {
        let program = command.tool.path.file_name().unwrap_or_default();
        let is_compiler = command.is_placeless || matches!(command.reads, Reads::Asked(_));
        match is_compiler {
            true => appetite(program, &command.args),
            false => Appetite { kind: program.to_owned(), bytes: 64 << 20 },
        }
    },
};

/// Roughly what a compiler or one of nvcc's tools takes for a file of middling size.
pub fn appetite(program: &str, args: &[String]) -> Appetite {
    let has = |option| args.iter().any(|arg| arg == option);
    let is_c = || args.iter().any(|arg| Language::of_file(arg.as_ref()) == Some(Language::C));
    let (kind, megabytes): (_, u64) = match program {
        "cicc" => (program, 450),
        "cudafe++" | "ptxas" | "nvlink" => (program, 300),
        "fatbinary" => (program, 32),
        _ if has("-E") || has("-Eonly") => ("preprocessor", 32),
        _ if program.contains("nvcc") => ("nvcc", 500),
        _ if has("-cc1") => ("C++", 400),
        _ if !has("-c") && !has("-S") => ("linker", 200),
        _ if is_c() => ("C", 64),
        _ => ("C++", 400),
    };
    Appetite { kind: kind.to_owned(), bytes: megabytes << 20 }
}

/// A define is text for the program, even where it spells one of the build's folders.
fn is_define(previous: &str, argument: &str) -> bool {
    previous == "-D" || argument.trim_start_matches('\'').starts_with("-D")
}

fn response_file(tool: &Tool, path: &Utf8Path, args: &[String]) -> ResponseFile {
    let quoted = |arg: &String| format!("\"{}\"\n", arg.replace('\\', "\\\\").replace('"', "\\\""));
    let naming = match tool.path.file_name() {
        // NVIDIA's tools take a list here, in which quotes protect a comma.
        Some("nvcc" | "nvlink" | "fatbinary" | "ptxas") => {
            vec!["--options-file".into(), format!("\"{path}\"")]
        }
        _ => vec![format!("@{path}")],
    };
    ResponseFile { text: args.iter().map(quoted).collect(), args: naming }
}

/// The pieces of `log`, each with its context before it and its source lines and notes after it.
fn diagnostics(log: &str) -> Vec<&str> {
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
    fn each_diagnostic_keeps_its_lines() {
        let pieces = [
            "In file included from a.cu:1:\nb.h:2:2: warning: one\n    2 | #warning one\n",
            "a.cu:3:9: warning: \"X\" redefined\nb.h:1:9: note: it was defined here\n",
            "a.cu(7): warning #177-D: unused\n  int x;\n      ^\n\n",
            "Remark: The warnings can be suppressed\n\n",
            "ptxas info    : 0 bytes gmem\nptxas info    : Used 8 registers",
        ];
        assert_eq!(super::diagnostics(&pieces.concat()), pieces);
    }
}
