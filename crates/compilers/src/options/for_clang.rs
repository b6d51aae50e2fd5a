//! nvcc's options in Clang's words, so that one `cudaflags` serves both.

use camino::Utf8Path;

use super::{Line, Program, Role};

/// An option by its first spelling, the value that the row is for (empty for any), and Clang's words,
/// in which `%` is the value. Clang needs no flag for lambdas and `constexpr` in device code.
const ROWS: &[(&str, &str, &str)] = &[
    ("-allow-unsupported-compiler", "", ""),
    ("-default-stream", "", "-fgpu-default-stream=%"),
    ("-diag-suppress", "", ""),
    ("-expt-extended-lambda", "", ""),
    ("-expt-relaxed-constexpr", "", ""),
    ("-extended-lambda", "", ""),
    ("-fmad", "false", "-ffp-contract=off"),
    ("-fmad", "true", ""),
    ("-ftz", "false", ""),
    ("-ftz", "true", "-fgpu-flush-denormals-to-zero"),
    ("-G", "", "-g --cuda-noopt-device-debug"),
    ("-lineinfo", "", "-gline-tables-only"),
    ("-maxrregcount", "", "-Xcuda-ptxas --maxrregcount=%"),
    ("-res-usage", "", "-Xcuda-ptxas -v"),
    ("-t", "", ""),
    ("-use_fast_math", "", "-fgpu-flush-denormals-to-zero -fgpu-approx-transcendentals"),
    ("-Werror", "all-warnings", "-Werror"),
    ("-Wno-deprecated-gpu-targets", "", ""),
    ("-Xcudafe", "", ""),
];

/// A word that is not nvcc's, or has no row, stays as it is.
pub fn for_clang(flags: &[String], cwd: &Utf8Path) -> Vec<String> {
    let line = Line::of(Program::Nvcc, flags, cwd);
    let translated = line.own().map(|arg| {
        let mut rows = ROWS.iter();
        let row =
            rows.find(|(name, value, _)| *name == arg.name && ["", &*arg.value].contains(value));
        match (arg.role, row) {
            (_, Some((.., words))) => {
                words.split_whitespace().map(|word| word.replace('%', &arg.value)).collect()
            }
            (Role::PassOn(Program::Gcc), _) => arg.passed_words(),
            (Role::PassOn(Program::Ptxas), _) => {
                arg.passed_words().into_iter().flat_map(|it| ["-Xcuda-ptxas".into(), it]).collect()
            }
            _ => arg.words.clone(),
        }
    });
    translated.flatten().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_has_no_row_is_left_to_clang() {
        let flags = "--expt-relaxed-constexpr --fmad=false -Xptxas -v,-O1 -Xcompiler=-Wall,-pipe \
                     --maxrregcount 64 -Xcuda-ptxas -v -DA=1 -fcuda-short-ptr";
        let flags = Vec::from_iter(flags.split(' ').map(String::from));
        assert_eq!(
            super::for_clang(&flags, "/".as_ref()).join(" "),
            "-ffp-contract=off -Xcuda-ptxas -v -Xcuda-ptxas -O1 -Wall -pipe -Xcuda-ptxas \
             --maxrregcount=64 -Xcuda-ptxas -v -DA=1 -fcuda-short-ptr"
        );
    }
}
