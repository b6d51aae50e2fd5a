//! NVIDIA's wheels, which have the newest CUDA, and its libraries for Arm.
//!
//! They do not pin each other, and a mix of releases does not work. NVIDIA's `cuda-toolkit` says which
//! versions belong together.

mod contents;
mod pip;
mod stub;

use camino::Utf8Path;
use gpukiln_base::{Context, Error, ErrorKind, Platform, PlatformName, Result, Version, files};

use self::pip::Pip;
use super::{Package, PackageSet, Store, Wheels, is_same_project};

/// Has no files, and for each of the others a requirement on its version.
const CATALOGUE: &str = "cuda-toolkit";

/// The set's wheels, from the newest update of its CUDA release that can be had whole. NVIDIA
/// withdraws single wheels.
pub fn resolve(context: &Context, set: &PackageSet) -> Result<Vec<Package>> {
    let Some(wheels) = &set.wheels else { return Ok(vec![]) };
    if context.offline {
        let message = format!("`{}` is not locked, and --offline forbids asking pip", set.name);
        return Err(Error::failed(message).hint("run `gpukiln setup` once with the network"));
    }
    let (pip, cuda) = (Pip::new(context)?, wheels.cuda.truncated(2));
    let (mut wanted, mut first_failure) = (format!("{CATALOGUE}=={cuda}.*"), None);
    loop {
        let catalogue = match pip.download(&[wanted.clone()], set.platform) {
            Ok(mut found) => found.remove(0),
            Err(error) => return Err(first_failure.unwrap_or(error)),
        };
        let pins = contents::requirements(&pip.place_of(&catalogue))?;
        match take(&pip, set, wheels, &pins) {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                first_failure.get_or_insert(error);
                wanted += &format!(",<{}", catalogue.version_text());
            }
            result => return result,
        }
    }
}

fn take(pip: &Pip, set: &PackageSet, wheels: &Wheels, pins: &[String]) -> Result<Vec<Package>> {
    let mut specs: Vec<(String, Platform)> = Vec::new();
    for (project, platform) in &wheels.projects {
        let is_word = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !project.starts_with(char::is_alphanumeric) || !project.chars().all(is_word) {
            return Err(project
                .error(format!("`{project}` is not the name of a wheel"))
                .hint("write the name alone; the CUDA release decides its version"));
        }
        let pin = pins.iter().find(|pin| is_same_project(super::spec_name(pin), project));
        let mut spec = pin.unwrap_or(project).clone();
        for needed in set.requirements.iter().filter(|_| specs.is_empty()).map(|it| it.to_conda()) {
            let has_bounds = spec.contains(['=', '<', '>']);
            spec.extend(
                [if has_bounds { "," } else { "" }, &needed].into_iter().filter(|_| needed != "*"),
            );
        }
        specs.push((spec, *platform));
    }
    let mut packages = Vec::new();
    for alike in specs.chunk_by(|a, b| a.1 == b.1) {
        let names = Vec::from_iter(alike.iter().map(|(spec, _)| spec.clone()));
        packages.extend(pip.download(&names, alike[0].1)?);
    }
    Ok(packages)
}

/// Downloads those that locking has not just brought, checks their hashes, and unpacks them.
pub fn install(
    context: &Context,
    wheels: &Wheels,
    packages: &[&Package],
    prefix: &Utf8Path,
) -> Result<()> {
    let (pip, folder) = (Pip::new(context)?, prefix.join(&wheels.folder));
    // Two sets may have a wheel in common, and the first to unpack it removes it.
    let waiting = || context.observer.status("Waiting", "for other wheels to be installed");
    let _turn = files::lock(&Store::new(context).lock_path(Store::WHEELS), waiting)?;
    for package in packages {
        let file = pip.place_of(package);
        if !pip::is_intact(&file, package) {
            fetch(&pip, package)?;
        }
        contents::unpack(&file, package.name(), &folder)?;
        files::remove_file(&file)?;
    }
    wheels.stubs.iter().try_for_each(|it| stub::write(it, wheels.arch, &folder))
}

fn fetch(pip: &Pip, locked: &Package) -> Result<()> {
    let platform = locked.subdir.parse::<PlatformName>().ok();
    let is_plain = locked.name().starts_with(char::is_alphanumeric)
        && Version::leading(locked.version_text()).is_some();
    let Some(platform) = platform.filter(|_| is_plain) else {
        return Err(Error::invalid(format!(
            "gpukiln.lock names `{}`, which is no wheel",
            locked.file
        ))
        .hint("run `gpukiln lock --update`"));
    };
    let spec = format!("{}=={}", locked.name(), locked.version_text());
    // A package that is locked and cannot be had is a failure, and no reason to skip a target.
    let found = pip.download(&[spec], platform.into()).map_err(|error| {
        let failed = Error::failed(error.message()).with_log(error.log());
        error.hints().iter().fold(failed, Error::hint)
    })?;
    if found[0].sha256 == locked.sha256 {
        return Ok(());
    }
    files::remove_file(&pip.place_of(&found[0]))?;
    Err(Error::failed(format!("cannot install {}: its sha256 is {}", locked.file, found[0].sha256))
        .hint(
            "the download is not the file that gpukiln.lock names, so it was refused; check the \
             index and the lock's history",
        ))
}
