//! gpukiln for build scripts.

mod cargo;
mod ptx;
mod tools;

use std::path::PathBuf;
use std::sync::Arc;

use camino::Utf8PathBuf;
use gpukiln_base::{
    Arch, Context, Env, Error, Observer, Os, Platform, Result, Silent, Text, files,
};
use gpukiln_compilers::Profile;
use gpukiln_engine::{Caching, Runner};
use gpukiln_project::{Options, Project, Provision, Selection, Session, build};
use gpukiln_toolchains::platform_of;

pub use self::cargo::Artifacts;
pub use self::ptx::Ptx;
pub use self::tools::Tools;

/// A build of one manifest. Whatever is not set follows cargo's `TARGET`, `PROFILE`, `OUT_DIR` and
/// job tokens.
#[derive(Clone, Debug)]
#[must_use]
pub struct Build {
    manifest: PathBuf,
    target: Option<String>,
    profile: Option<Profile>,
    features: Vec<String>,
    default_features: bool,
    cuda_archs: Vec<String>,
    dir: Option<PathBuf>,
}

impl Build {
    /// `manifest` is the path of a `gpukiln.toml`.
    pub fn new(manifest: impl Into<PathBuf>) -> Self {
        Self {
            manifest: manifest.into(),
            target: None,
            profile: None,
            features: vec![],
            default_features: true,
            cuda_archs: vec![],
            dir: None,
        }
    }

    /// The toolchain, such as `linux-cuda12` or `host`. Whoever runs cargo can overrule it with
    /// `GPUKILN_TARGET`.
    pub fn target(self, name: impl Into<String>) -> Self {
        Self { target: Some(name.into()), ..self }
    }

    /// Release or debug.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile: Some(profile), ..self }
    }

    /// Turns on features of the manifest.
    pub fn features(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.features.extend(names.into_iter().map(Into::into));
        self
    }

    /// Whether the manifest's default features are on, as they are unless this says no.
    pub fn default_features(self, default_features: bool) -> Self {
        Self { default_features, ..self }
    }

    /// GPU architectures, spelt as in `cuda-archs`, instead of the manifest's.
    pub fn cuda_archs(self, archs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { cuda_archs: archs.into_iter().map(Into::into).collect(), ..self }
    }

    /// The folder to build in, instead of one in `OUT_DIR`.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Installs the toolchain if need be, and builds the project.
    pub fn build(&self) -> Result<Artifacts> {
        let warnings = Arc::new(cargo::Warnings::default());
        self.with_session(warnings.clone(), false, |session| run(session, &warnings))
    }

    /// Installs the toolchain if need be, and builds nothing: for sources that the script compiles
    /// by itself. The manifest's dependencies come along.
    pub fn tools(&self) -> Result<Tools> {
        self.with_session(Arc::new(Silent), true, Tools::new)
    }

    fn with_session<T>(
        &self,
        observer: Arc<dyn Observer>,
        is_for_other_builds: bool,
        work: impl FnOnce(&Session<'_>) -> Result<T>,
    ) -> Result<T> {
        let context = context(observer)?;
        let env = &context.env;
        let project = Project::load(&env.absolute(files::utf8(self.manifest.clone())?))?;
        let platform = env
            .get("TARGET")
            .map_or(Ok(env.host()), |triple| platform_of(&Text::nowhere(triple.to_owned())))?;
        let target = env.get("GPUKILN_TARGET").or(self.target.as_deref()).or(usual_target(
            &project,
            platform,
            env.host(),
        ));

        let named = self.dir.clone().map(files::utf8).transpose()?.map(|dir| env.absolute(dir));
        let dir = named.or_else(|| {
            Some(env.path("OUT_DIR")?.join("gpukiln").join(project.manifest.project.name.as_str()))
        });
        let below_project = |dir: Utf8PathBuf| {
            dir.strip_prefix(&project.root).map_or_else(|_| dir.clone(), Into::into)
        };
        let profile = self.profile.or_else(|| env.get("PROFILE")?.parse().ok());
        let selection = Selection {
            target: target.map(|name| Text::nowhere(name.to_owned())),
            profile: profile.map(|it| Text::nowhere(it.to_string())),
            features: self.features.iter().cloned().map(Text::nowhere).collect(),
            no_default_features: !self.default_features,
            cuda_archs: self
                .cuda_archs
                .iter()
                .map(|arch| arch.parse().map_err(Error::invalid))
                .collect::<Result<_>>()?,
            with: if is_for_other_builds { project.manifest.spare_dependencies() } else { vec![] },
            dir: dir.map(|dir| below_project(files::real_path(&dir))),
            is_for_other_builds,
            ..Selection::default()
        };
        let target = project.target(selection.target.as_ref(), env.host())?;
        if target.platform != platform && target.twin().is_none() && env.get("TARGET").is_some() {
            return Err(Error::invalid(format!(
                "cargo builds for {}, but the target {} is for {}",
                platform.subdir(),
                target.name,
                target.platform.subdir()
            ))
            .hint("name one that matches with `Build::target` or GPUKILN_TARGET"));
        }
        work(&Session::for_target(&context, &project, target, &selection, Provision::Install)?)
    }
}

fn context(observer: Arc<dyn Observer>) -> Result<Context> {
    let env = Env::capture()?;
    Ok(Context {
        offline: env.get("CARGO_NET_OFFLINE") == Some("true"),
        ..Context::new(env, observer)?
    })
}

/// Builds, with as many jobs as cargo has.
fn run(session: &Session<'_>, warnings: &cargo::Warnings) -> Result<Artifacts> {
    let jobs = session.context().env.get("NUM_JOBS").and_then(|jobs| jobs.parse().ok());
    let runner = Runner::new(session.context(), jobs, Caching::Local)?;
    Ok(Artifacts::new(session, build(session, &runner, &Options::default())?, warnings))
}

/// `None` leaves it to the project.
fn usual_target(project: &Project, platform: Platform, host: Platform) -> Option<&'static str> {
    let is_settled = project.manifest.project.default_target.is_some() && platform == host;
    match (platform.os, platform.arch) {
        _ if is_settled => None,
        (Os::Macos, Arch::Aarch64) => Some("mac-clang"),
        (Os::Macos, Arch::X86_64) => Some("mac-clang-x86_64"),
        (Os::Linux, Arch::Aarch64) if platform != host => {
            Some(if project.can_use_cuda() { "linux-cuda12-aarch64" } else { "linux-gcc-aarch64" })
        }
        // Without the installer, the machine's own compilers are the only ones sure to be there.
        (Os::Linux, _) => (!cfg!(feature = "managed")).then_some("host"),
    }
}
