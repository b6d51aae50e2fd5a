//! What every operation needs from the world outside the project.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

use camino::Utf8PathBuf;

use crate::environment::Env;
use crate::error::Result;
use crate::event::Observer;
use crate::files;
use crate::probe::Probes;

/// Locks on the installed prefixes that this process uses, so that no other removes them meanwhile.
pub type Leases = Arc<Mutex<BTreeMap<Utf8PathBuf, File>>>;

#[derive(Clone)]
pub struct Context {
    pub env: Env,
    /// `GPUKILN_HOME`.
    pub home: Utf8PathBuf,
    pub probes: Probes,
    pub leases: Leases,
    pub observer: Arc<dyn Observer>,
    /// This program, where it can serve CMake as a compiler launcher.
    pub launcher: Option<Utf8PathBuf>,
    /// Refuse to change `gpukiln.lock`.
    pub locked: bool,
    /// Refuse to use the network.
    pub offline: bool,
}

impl Context {
    pub fn new(env: Env, observer: Arc<dyn Observer>) -> Result<Self> {
        // Compilers report their own files by real path, and those must be seen to lie in the home.
        let home = files::real_path(&env.home()?);
        Ok(Self {
            probes: Probes::new(&home),
            leases: Leases::default(),
            home,
            env,
            observer,
            launcher: None,
            locked: false,
            offline: false,
        })
    }

    /// The same, for work in another folder and with other variables.
    pub fn for_env(&self, env: Env) -> Self {
        let Self { home, probes, leases, observer, launcher, locked, offline, .. } = self;
        Self {
            env,
            home: home.clone(),
            probes: probes.clone(),
            leases: leases.clone(),
            observer: observer.clone(),
            launcher: launcher.clone(),
            locked: *locked,
            offline: *offline,
        }
    }
}
