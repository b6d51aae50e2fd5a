//! The only place that reads the process's environment.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::platform::{Os, Platform, PlatformName};

/// The variables that a child process gets.
pub type Variables = BTreeMap<String, String>;

/// A snapshot of the environment and the working folder.
#[derive(Clone)]
pub struct Env {
    variables: Variables,
    /// No variable was left out for not being UTF-8.
    pub is_whole: bool,
    pub cwd: Utf8PathBuf,
    jobserver: Option<jobserver::Client>,
    /// Apart from the rest, so that no child can print it into a log.
    secrets: Variables,
}

/// A server's token, headers or key, or an address with a password or a query in it.
fn is_secret(name: &str, value: &str) -> bool {
    match name.strip_prefix("GPUKILN_REMOTE_") {
        Some("CACHE" | "EXECUTOR") => value.contains(['@', '?']),
        Some(setting) => ["_TOKEN", "_HEADERS", "_KEY"].iter().any(|end| setting.ends_with(end)),
        None => false,
    }
}

impl Env {
    #[expect(clippy::disallowed_methods, reason = "this is the one reader")]
    pub fn capture() -> Result<Self> {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        // SAFETY: the descriptors are checked to be pipes, and this runs before gpukiln opens any.
        let jobserver = unsafe { jobserver::Client::from_env_ext(true) }.client.ok();
        let cwd = std::env::current_dir().cannot("find", "the current folder")?;
        let mut variables: Variables = variables.collect();
        let is_whole = variables.len() == std::env::vars_os().count();
        let secrets = variables.extract_if(.., |name, value| is_secret(name, value)).collect();
        Ok(Self { variables, is_whole, cwd: files::utf8(cwd)?, jobserver, secrets })
    }

    /// Takes the secrets out of the process's own environment, which some children inherit.
    ///
    /// # Safety
    /// No other thread may be running.
    pub unsafe fn withhold_secrets(&self) {
        // SAFETY: as the caller has promised.
        self.secrets.keys().for_each(|name| unsafe { std::env::remove_var(name) });
    }

    /// For a child that is gpukiln itself.
    pub fn secrets(&self) -> &Variables {
        &self.secrets
    }

    /// Like [`Self::get`], for a variable that may hold a secret.
    pub fn get_secret(&self, name: &str) -> Option<&str> {
        let secret = self.secrets.get(name).map(String::as_str);
        secret.filter(|value| !value.is_empty()).or_else(|| self.get(name))
    }

    /// A variable that is set and not empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// A variable that names a file or folder, made absolute.
    pub fn path(&self, name: &str) -> Option<Utf8PathBuf> {
        self.get(name).map(|path| self.absolute(path))
    }

    pub fn absolute(&self, path: impl AsRef<Utf8Path>) -> Utf8PathBuf {
        files::normalize(&self.cwd.join(path))
    }

    /// A copy in which these variables are set.
    pub fn with<'a>(&self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut env = self.clone();
        env.variables
            .extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        env
    }

    /// A copy without the job tokens of whatever started gpukiln.
    pub fn without_jobserver(&self) -> Self {
        Self { jobserver: None, ..self.clone() }
    }

    /// The environment of another process, on whose behalf this one works.
    pub fn of_another(variables: Variables, cwd: Utf8PathBuf) -> Self {
        Self { variables, is_whole: true, cwd, jobserver: None, secrets: Variables::new() }
    }

    /// Everything, for a child that is the user's own program and not a build step.
    pub fn all(&self) -> &Variables {
        &self.variables
    }

    /// Every program of this name on `PATH`, in order. A name with a slash is a path.
    pub fn which_all(&self, name: &str) -> Vec<Utf8PathBuf> {
        let found = which::which_in_all(name, self.get("PATH"), &self.cwd).into_iter().flatten();
        found.filter_map(|path| path.try_into().ok()).collect()
    }

    pub fn which(&self, name: &str) -> Option<Utf8PathBuf> {
        which::which_in(name, self.get("PATH"), &self.cwd).ok()?.try_into().ok()
    }

    /// The job tokens of the make or cargo that started gpukiln.
    pub fn jobserver(&self) -> Option<jobserver::Client> {
        self.jobserver.clone()
    }

    /// The machine that builds.
    pub fn host(&self) -> Platform {
        Self::pretended_host(self.get("GPUKILN_HOST")).unwrap_or(Platform::NATIVE)
    }

    /// `osx-arm64` or the like: how tests on Linux make gpukiln act as it would on a Mac.
    fn pretended_host(subdir: Option<&str>) -> Option<Platform> {
        subdir?.parse::<PlatformName>().ok().map(Platform::from).filter(|it| it.os == Os::Macos)
    }

    /// Where toolchains are installed.
    pub fn home(&self) -> Result<Utf8PathBuf> {
        self.folder("GPUKILN_HOME", "home")
    }

    /// Where build results are cached.
    pub fn cache_dir(&self) -> Result<Utf8PathBuf> {
        self.folder("GPUKILN_CACHE_DIR", "cache")
    }

    fn folder(&self, variable: &str, default: &str) -> Result<Utf8PathBuf> {
        if let Some(path) = self.path(variable) {
            return Ok(path);
        }
        let base = dirs::cache_dir().ok_or_else(|| {
            Error::invalid("this user has no cache folder").hint(format!("set HOME or {variable}"))
        })?;
        Ok(files::utf8(base)?.join("gpukiln").join(default))
    }
}
