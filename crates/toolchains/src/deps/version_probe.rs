//! Reads a library's version off its header, with the compiler that will read the header later.

use camino::Utf8Path;
use gpukiln_base::{Probes, Question, Result, Version};
use gpukiln_compilers::Flags;

use crate::recipes::dependency_recipe::VersionProbe;
use crate::toolchain::Toolchain;

const MARK: &str = "gpukiln_version";

impl VersionProbe {
    /// `header` is as `#include` names it, and `file` where it was found.
    pub(super) fn read(
        &self,
        probes: &Probes,
        toolchain: &Toolchain,
        flags: &Flags,
        header: &str,
        file: &Utf8Path,
    ) -> Result<Option<Version>> {
        let (compiler, language) = if toolchain.cxx.path.is_absolute() {
            (&toolchain.cxx, "c++")
        } else {
            (&toolchain.cc, "c")
        };
        let mut args = [&compiler.args[..], &flags.host].concat();
        args.extend(flags.defines.iter().map(|define| format!("-D{define}")));
        args.extend(
            flags.system_includes.iter().flat_map(|dir| ["-isystem".to_owned(), dir.to_string()]),
        );
        args.extend(["-x", language, "-E", "-P", "-"].map(String::from));
        let stdin = format!("#include <{header}>\n{MARK} {}\n", self.macros.join(" , "));
        let question =
            Question { program: &compiler.path, args: &args, env: &toolchain.env, stdin: &stdin };
        probes.remember(
            "header version",
            question
                .fingerprint()
                .add_value(&(&self.divisors, &self.names))
                .add(compiler.identity.as_bytes()),
            || {
                let answer = question.ask()?;
                let version =
                    answer.stdout.rsplit_once(MARK).and_then(|(_, values)| self.interpret(values));
                // The folder too, as the macros may stand in a header beside this one.
                Ok((version, file.ancestors().take(2).map(Utf8Path::to_owned).collect()))
            },
        )
    }

    fn interpret(&self, values: &str) -> Option<Version> {
        let number = |value: &str| {
            value.trim_matches(|c: char| c.is_whitespace() || "()uUlL".contains(c)).parse().ok()
        };
        let numbers: Vec<u64> = values.split(',').map(number).collect::<Option<_>>()?;
        if !self.names.is_empty() {
            return self.names.range(..=numbers[0]).next_back().map(|(_, version)| version.clone());
        }
        if self.divisors.is_empty() {
            return Some(Version::new(&numbers));
        }
        let mut rest = numbers[0];
        let digits = self.divisors.iter().map(|&divisor| {
            let digit = rest.checked_div(divisor)?;
            rest %= divisor;
            Some(digit)
        });
        Some(Version::new(&digits.collect::<Option<Vec<_>>>()?))
    }
}
