//! Everything that speaks to rattler.

mod download;
mod solve;

use std::time::Duration;

use gpukiln_base::{Context, Error, IoContext, Platform, Result};
use rattler::package_cache::PackageCache;
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use rattler_networking::LazyClient;

pub use self::download::install;
pub use self::solve::solve;
use super::Store;

const CHANNEL: &str = "conda-forge";
const MIRROR: &str = "GPUKILN_CONDA_MIRROR";
const NETWORK_HINT: &str =
    "check the network; HTTPS_PROXY sets a proxy, and GPUKILN_CONDA_MIRROR a mirror";

/// The channel of this name at the user's mirror, or else at rattler's default place.
fn channel(context: &Context, name: &str) -> Result<Channel> {
    let mut config = ChannelConfig::default_with_root_dir(context.home.clone().into());
    if let Some(mirror) = context.env.get(MIRROR) {
        let parent = mirror.trim_end_matches('/').trim_end_matches(CHANNEL).trim_end_matches('/');
        config.channel_alias = format!("{parent}/").parse().map_err(|cause| {
            Error::invalid(format!("{MIRROR} is not a URL: {cause}"))
                .hint("give the address below which the folder `conda-forge` lies")
        })?;
    }
    Ok(Channel::from_name(name, &config))
}

fn subdir(platform: Platform) -> Subdir {
    platform.subdir().parse().expect("conda knows every platform that gpukiln does")
}

/// Proxies come from the usual variables, which the client reads by itself.
fn client() -> Result<LazyClient> {
    let client = reqwest::Client::builder()
        .user_agent(concat!("gpukiln/", env!("CARGO_PKG_VERSION")))
        .no_gzip()
        .connect_timeout(Duration::from_secs(30))
        .read_timeout(Duration::from_secs(180))
        .build()
        .map_err(|cause| Error::failed(format!("cannot set up HTTP: {}", with_causes(&cause))))?;
    Ok(reqwest_middleware::ClientWithMiddleware::from(client).into())
}

fn package_cache(context: &Context) -> PackageCache {
    PackageCache::new(context.home.join(Store::PACKAGES))
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Runtime::new().cannot("start", "the download threads")
}

fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<String> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    causes.dedup();
    causes.join(": ")
}
