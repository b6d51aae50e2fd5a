//! The table as the manual shows it.

use gpukiln_base::Version;

use super::releases::{Release, Releases};

impl Releases {
    /// Three Markdown tables, without headings: releases, architectures and glibc clashes.
    pub fn markdown(&self) -> String {
        let releases = table(
            ["CUDA", "GCC", "Clang", "macOS", "Architectures", "C++", "Driver", "Driver for PTX"],
            self.all.iter().map(|release| self.release_row(release)),
        );
        let architectures = table(
            ["Architecture", "Generation", "First CUDA", "Last CUDA"],
            self.architectures.iter().map(|it| {
                let name = it.name.clone().unwrap_or_default();
                [format!("sm_{}", it.sm), name, it.since.to_string(), cell("", it.until.as_ref())]
            }),
        );
        let clashes = table(
            ["From glibc", "Clashing declaration", "Needs CUDA"],
            self.glibc_clashes.iter().map(|it| {
                [it.glibc.to_string(), format!("`{}`", it.function), it.fixed_in.to_string()]
            }),
        );
        [releases, architectures, clashes].join("\n")
    }

    fn release_row(&self, release: &Release) -> [String; 8] {
        let mut gcc = match &release.min_gcc {
            Some(min) => format!("{min} to {}", release.max_gcc),
            None => format!("to {}", release.max_gcc),
        };
        gcc.extend(release.tolerated_gcc.iter().map(|it| format!(" ({it} works)")));
        gcc.extend(release.recommended_gcc.iter().map(|it| format!(" (use {it})")));
        let macos = match release.macos.as_ref().map(|limits| &limits.max_xcode) {
            Some(Some(xcode)) => format!("to Xcode {xcode}"),
            Some(None) => "yes".to_owned(),
            None => "no".to_owned(),
        };
        let numbers = self.arch_numbers(release);
        let archs = numbers.first().zip(numbers.last()).map(|(a, b)| format!("{a} to {b}"));
        [
            release.version.to_string(),
            gcc,
            cell("to ", release.max_clang.as_ref()),
            macos,
            archs.unwrap_or_default(),
            format!("to {:02}", release.max_std.year % 100),
            cell("", self.min_driver(release)),
            cell("", release.driver.as_ref()),
        ]
    }
}

fn cell(prefix: &str, version: Option<&Version>) -> String {
    version.map(|version| format!("{prefix}{version}")).unwrap_or_default()
}

fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let mut text = format!("| {} |\n{}|\n", titles.join(" | "), "|---".repeat(N));
    text.extend(rows.map(|row| format!("| {} |\n", row.join(" | "))));
    text
}
