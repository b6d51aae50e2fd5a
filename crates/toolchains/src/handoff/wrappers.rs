//! Scripts that stand in for the compilers, and carry the additions whatever flags a build sets.

use camino::Utf8Path;
use gpukiln_compilers::{Language, render};

use super::{Additions, ArchRule};
use crate::toolchain::Cuda;

const COMPILER: &str = include_str!("compiler.sh");
const CLANG_CUDA: &str = include_str!("clang_cuda.sh");
const HAND_OVER: &str = include_str!("hand_over.sh");
const NVCC_HEAD: &str =
    "#!/bin/sh\n# Written by gpukiln: a target's nvcc, with its host compiler and its fixes.\n\n";
const FORCE_ARCHS: &str = include_str!("force_archs.sh");
const IF_NO_ARCHS: &str = include_str!("if_no_archs.sh");
const NVCC: &str = concat!(include_str!("nvcc.sh"), include_str!("hand_over.sh"));

pub fn compiler(additions: &Additions<'_>, language: Language, client: &Utf8Path) -> String {
    let path = &additions.setup.toolchain.host_compiler(language).path;
    let command = [vec![path.to_string()], additions.compile_args(language)].concat();
    let link = [additions.link_args(), additions.run_path_args()].concat();
    let (openmp, runtime) = additions.separate_openmp().map_or_else(
        || (vec!["-fopenmp".to_owned()], vec![]),
        |it| (it.flags.host.clone(), it.links.iter().flat_map(render::link).collect()),
    );
    let (cuda, rule) = (additions.clang_cuda(), additions.arch_rule);
    let archs = Some(&additions.setup.archs).filter(|it| !it.is_empty() && rule != ArchRule::Never);
    fill(
        &[COMPILER, cuda.map_or("", |_| CLANG_CUDA), HAND_OVER].concat(),
        &[
            ("CUDA", cuda.map(|clang| additions.clang_cuda_args(clang)).unwrap_or_default()),
            ("ARCHS", archs.map(|archs| render::offload_archs(archs)).unwrap_or_default()),
            ("FORCES", vec![if rule == ArchRule::Always { "yes" } else { "" }.into()]),
            ("COMMAND", command),
            ("LEADING", additions.leading_link_args()),
            ("LINK", link),
            ("OPENMP", openmp),
            ("RUNTIME", runtime),
            ("CLIENT", vec![client.to_string()]),
        ],
    )
}

pub fn nvcc(
    additions: &Additions<'_>,
    cuda: &Cuda,
    host_compiler: &Utf8Path,
    client: &Utf8Path,
) -> String {
    let command = [vec![cuda.nvcc.to_string()], additions.nvcc_args()];
    let archs = &additions.setup.archs;
    let forced = archs.first().filter(|_| additions.arch_rule != ArchRule::Never).map(|oldest| {
        let values = [
            ("ALL", render::gencodes(archs, false)),
            ("LTO", render::gencodes(archs, true)),
            ("PTX", vec![format!("-arch=compute_{}", oldest.name())]),
            ("CUBIN", vec![format!("-arch=sm_{}", oldest.name())]),
        ];
        match additions.arch_rule {
            ArchRule::WhereNoneAreNamed => {
                format!("{IF_NO_ARCHS}{}fi\n\n", fill(FORCE_ARCHS, &values))
            }
            _ => fill(FORCE_ARCHS, &values),
        }
    });
    let values = [
        ("COMMAND", command.concat()),
        ("HOST_COMPILER", vec![host_compiler.to_string()]),
        ("CLIENT", vec![client.to_string()]),
    ];
    [NVCC_HEAD, &forced.unwrap_or_default(), &fill(NVCC, &values)].concat()
}

/// For those of GNU's tools that would write the time into an archive.
pub fn archiver(name: &str, path: &Utf8Path) -> Option<String> {
    let template = match name {
        _ if path.file_name()?.contains("llvm") => return None,
        "ar" => include_str!("ar.sh"),
        "ranlib" => "#!/bin/sh\nexec @COMMAND@ -D \"$@\"\n",
        _ => return None,
    };
    Some(fill(template, &[("COMMAND", vec![path.to_string()])]))
}

pub fn emulator(words: &[String]) -> String {
    fill("#!/bin/sh\nexec @COMMAND@ \"$@\"\n", &[("COMMAND", words.to_vec())])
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
