//! The flags that all commands share.

use std::num::NonZeroUsize;

use camino::Utf8PathBuf;
use clap::builder::FalseyValueParser;
use gpukiln_base::Text;
use gpukiln_compilers::nvcc::Shortcuts;
use gpukiln_compilers::{ArchChoice, HipArch};
use gpukiln_engine::Farming;
use gpukiln_project::Selection;

const REMOTE_JOBS: usize = 64;

#[derive(clap::Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// The toolchain to build with; `gpukiln targets` lists them
    #[arg(long, global = true, value_name = "NAME")]
    pub target: Option<String>,

    /// `release` (the default), `debug`, `profiling`, `device-debug`, or one of the manifest's
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,

    /// Features to turn on, with commas between them
    #[arg(long, short = 'F', global = true, value_delimiter = ',')]
    pub features: Vec<String>,

    /// Leave the manifest's default features off
    #[arg(long, global = true)]
    pub no_default_features: bool,

    /// GPU architectures, as in `80,86,90`, `90a`, `80-virtual` or `native`
    #[arg(long, global = true, value_delimiter = ',', value_name = "ARCHS")]
    pub cuda_archs: Vec<ArchChoice>,

    /// AMD's GPU architectures for HIP sources, as in `gfx90a,gfx1030`
    #[arg(long, global = true, value_delimiter = ',', value_name = "ARCHS")]
    pub hip_archs: Vec<HipArch>,

    /// Try a combination of versions that gpukiln would refuse
    #[arg(long, global = true)]
    pub allow_unsupported: bool,

    /// The manifest, instead of the gpukiln.toml in this folder or above
    #[arg(long, global = true, value_name = "FILE")]
    pub manifest_path: Option<Utf8PathBuf>,

    /// How many commands to run at once [default: the number of processors]
    #[arg(long, short, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,

    /// How many steps to have at GPUKILN_REMOTE_EXECUTOR at once
    #[arg(long, global = true, env = "GPUKILN_REMOTE_JOBS", value_name = "N")]
    #[arg(default_value_t = REMOTE_JOBS, value_parser = remote_jobs)]
    remote_jobs: usize,

    /// Leave a step to the remote executor even while it waits there and this machine is idle
    #[arg(long, global = true, env = "GPUKILN_NO_LOCAL_HELP", value_parser = FalseyValueParser::new())]
    no_local_help: bool,

    /// Fail instead of changing gpukiln.lock
    #[arg(long, global = true)]
    pub locked: bool,

    /// Fail instead of using the network
    #[arg(long, global = true)]
    pub offline: bool,

    /// Neither read nor write the build cache
    #[arg(long, global = true, env = "GPUKILN_NO_CACHE", value_parser = FalseyValueParser::new())]
    pub no_cache: bool,

    /// Run cicc for every GPU architecture, even where one run would serve several
    #[arg(long, global = true, env = "GPUKILN_NO_SHARED_CICC", value_parser = FalseyValueParser::new())]
    no_shared_cicc: bool,

    /// Compile a CUDA source's host code again, even where only its device code has changed
    #[arg(long, global = true, env = "GPUKILN_NO_HOST_REUSE", value_parser = FalseyValueParser::new())]
    no_host_reuse: bool,

    /// Say why each step runs, and with which command
    #[arg(long, short, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,

    /// Print only warnings and errors
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    pub quiet: bool,

    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

impl Shared {
    pub fn farming(&self) -> Farming {
        Farming { jobs: self.remote_jobs, has_local_help: !self.no_local_help }
    }

    pub fn shortcuts(&self) -> Shortcuts {
        Shortcuts { shares_cicc: !self.no_shared_cicc, reuses_host_half: !self.no_host_reuse }
    }

    pub fn selection(&self) -> Selection {
        let features = self.features.iter().flat_map(|list| list.split_whitespace());
        Selection {
            target: self.target.clone().map(Text::nowhere),
            profile: self.profile.clone().map(Text::nowhere),
            features: features.map(|name| Text::nowhere(name.to_owned())).collect(),
            no_default_features: self.no_default_features,
            cuda_archs: self.cuda_archs.clone(),
            hip_archs: self.hip_archs.clone(),
            allow_unsupported: self.allow_unsupported,
            shortcuts: self.shortcuts(),
            ..Selection::default()
        }
    }
}

fn remote_jobs(text: &str) -> Result<usize, &'static str> {
    // A CI service leaves a variable empty that has no value.
    let jobs = if text.is_empty() { Some(REMOTE_JOBS) } else { text.parse().ok() };
    jobs.filter(|jobs| (1..=1000).contains(jobs)).ok_or("it must be a number from 1 to 1000")
}
