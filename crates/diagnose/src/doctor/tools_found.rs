//! The target's tools and dependencies, and why each was chosen.

use gpukiln_base::{Platform, Result};
use gpukiln_toolchains::compat::Releases;
use gpukiln_toolchains::device::DeviceCompiler;
use gpukiln_toolchains::{Cuda, Recipes, Setup, Source};

use super::Report;

const TOOLCHAIN: &str = "Toolchain";

pub fn describe(
    report: &mut Report,
    recipes: &Recipes,
    setup: &Setup,
    chosen_by: &str,
) -> Result<()> {
    let Setup { facts, toolchain, .. } = setup;
    let state = match (facts.source, toolchain.is_present) {
        (Source::Managed, true) => "managed, and installed",
        (Source::Managed, false) => "managed; a build or `gpukiln setup` installs it",
        (Source::System, true) => "found on this machine",
        (Source::System, false) => "not on this machine; these versions are its recipe's",
    };
    report.add(TOOLCHAIN, "target", format!("{}, since {chosen_by}: {state}", facts.target));
    let twin = setup.target.twin().map(|twin| format!(" and {}", twin.platform.arch));
    let Platform { os, arch } = facts.platform;
    report.add(TOOLCHAIN, "builds for", format!("{os} {arch}{}", twin.unwrap_or_default()));

    let at = |path| if toolchain.is_present { format!(" at {path}") } else { String::new() };
    let version = facts.compiler_version().map(|it| format!(" {it}")).unwrap_or_default();
    for (language, tool) in [("C", &toolchain.cc), ("C++", &toolchain.cxx)] {
        report.add(
            TOOLCHAIN,
            language,
            format!("{}{version}{}", facts.family.title(), at(&tool.path)),
        );
    }
    if let Some(cuda) = &toolchain.cuda {
        report.add(
            TOOLCHAIN,
            "CUDA",
            format!("{}{}", cuda.version, at(&cuda.compiler.tool().path)),
        );
        describe_cuda(report, recipes, setup, cuda)?;
    }
    if let Some(hip) = &toolchain.hip {
        let archs = Vec::from_iter(setup.hip_archs.iter().map(ToString::to_string)).join(", ");
        report.add(
            TOOLCHAIN,
            "HIP",
            format!("Clang {}{}, for {archs}", hip.version, at(&hip.tool().path)),
        );
    }
    for (name, key) in [("glibc", "glibc"), ("oldest macOS", "macos")] {
        facts.version(key).inspect(|version| report.add(TOOLCHAIN, name, version));
    }
    toolchain.reasons.iter().for_each(|reason| report.add(TOOLCHAIN, "why", reason));
    Ok(())
}

pub fn describe_dependencies(report: &mut Report, setup: &Setup) {
    report.versions.extend(setup.facts.versions.clone());
    for (name, dependency) in setup.dependencies.iter() {
        let mut value = dependency.version.as_ref().map(|it| format!("{it}, ")).unwrap_or_default();
        value += &format!("from {}", dependency.origin);
        match (&dependency.prefix, &dependency.root) {
            (Some(prefix), _) if !prefix.is_installed() => value += ", not installed yet",
            (_, Some(root)) if dependency.origin != root.as_str() => {
                value += &format!(", in {root}")
            }
            _ => {}
        }
        for (minimum, setter) in &dependency.request.minimums {
            value += &format!("; {setter} needs {minimum}");
        }
        report.add("Dependencies", name, value);
    }
}

fn describe_cuda(report: &mut Report, recipes: &Recipes, setup: &Setup, cuda: &Cuda) -> Result<()> {
    let table = Releases::load(recipes)?;
    let release = table.release(&cuda.version);
    let mut limits = Vec::new();
    if let Some(release) = release {
        let family = setup.facts.family;
        limits.extend(release.max(family).map(|max| format!("{} up to {max}", family.title())));
        limits.push(format!("C++{:02}", release.max_std.year % 100));
    }
    let listed = release.filter(|_| cuda.archs.is_empty()).map(|it| table.arch_numbers(it));
    let archs = listed.as_ref().unwrap_or(&cuda.archs);
    if let Some((oldest, newest)) = archs.iter().min().zip(archs.iter().max()) {
        limits.push(format!("sm_{oldest} to sm_{newest}"));
    }
    if !limits.is_empty() {
        report.add(TOOLCHAIN, "it supports", limits.join(", "));
    }
    if !setup.archs.is_empty() {
        let archs: Vec<String> = setup.archs.iter().map(ToString::to_string).collect();
        report.add(TOOLCHAIN, "cuda-archs", archs.join(", "));
    }
    Ok(())
}
