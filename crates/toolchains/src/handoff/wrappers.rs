//! Scripts that stand in for the compilers, and carry the additions whatever flags a build sets.

use camino::Utf8Path;
use gpukiln_compilers::{Language, render};

use super::Additions;
use crate::toolchain::Cuda;

const COMPILER: &str = include_str!("compiler.sh");
const NVCC: &str = include_str!("nvcc.sh");

pub fn compiler(additions: &Additions<'_>, language: Language) -> String {
    let path = &additions.setup.toolchain.host_compiler(language).path;
    let command = [vec![path.to_string()], additions.compile_args(language)].concat();
    let link = [additions.link_args(), additions.run_path_args()].concat();
    let (openmp, runtime) = additions.separate_openmp().map_or_else(
        || (vec!["-fopenmp".to_owned()], vec![]),
        |it| (it.flags.host.clone(), it.links.iter().flat_map(render::link).collect()),
    );
    fill(
        COMPILER,
        &[("COMMAND", command), ("LINK", link), ("OPENMP", openmp), ("RUNTIME", runtime)],
    )
}

pub fn nvcc(additions: &Additions<'_>, cuda: &Cuda, host_compiler: &Utf8Path) -> String {
    let command = [vec![cuda.nvcc.path.to_string()], additions.compile_args(Language::Cuda)];
    fill(NVCC, &[("COMMAND", command.concat()), ("HOST_COMPILER", vec![host_compiler.to_string()])])
}

/// Replaces each `@NAME@` in one pass, so that no value is searched for another name.
fn fill(template: &str, values: &[(&str, Vec<String>)]) -> String {
    let mut script = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('@') {
        let known = values
            .iter()
            .find_map(|(name, words)| Some((words, after.strip_prefix(name)?.strip_prefix('@')?)));
        let text;
        (text, rest) = known.map_or(("@".to_owned(), after), |(words, rest)| {
            (render::command_line(words.iter().map(String::as_str)), rest)
        });
        script += before;
        script += &text;
    }
    script + rest
}
