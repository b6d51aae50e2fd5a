//! Talks to the servers of Bazel's Remote Execution API, and to its HTTP caches.

mod blob;
mod endpoint;
mod fault;
mod grpc;
mod http;
mod patience;
mod settings;

use std::io::Write;
use std::sync::Arc;

pub use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use gpukiln_base::{Context, Result};

pub use self::blob::{BlobId, Content, Hashing, Payload};
pub use self::endpoint::Endpoint;
pub use self::fault::Fault;
pub use self::grpc::{Ending, Grpc, Stage};
use self::http::Http;
use self::settings::{CACHE, Settings};
pub use self::settings::{EXECUTOR, pairs};

/// What both protocols offer: blobs by their hash, and results by their action.
pub trait Storage: Send + Sync {
    /// Those that it does not have.
    fn lacking(&self, ids: &[BlobId]) -> Result<Vec<BlobId>, Fault>;

    fn write(&self, payloads: &[&Payload]) -> Result<(), Fault>;

    /// Returns whether it has the blob. At most its size is written, unchecked.
    fn read(&self, id: BlobId, sink: &mut dyn Write) -> Result<bool, Fault>;

    fn result_of(&self, action: BlobId) -> Result<Option<api::ActionResult>, Fault>;

    fn set_result_of(&self, action: BlobId, result: &api::ActionResult) -> Result<(), Fault>;

    /// Whether it lets clients set results, as far as it says.
    fn takes_results(&self) -> Result<bool, Fault>;

    /// Whether it must have an action before it takes that action's result.
    fn wants_actions(&self) -> bool;
}

/// The servers that the environment names. Both may be the same.
#[derive(Default)]
pub struct Servers {
    pub cache: Option<Arc<Endpoint>>,
    pub executor: Option<(Arc<Endpoint>, Arc<Grpc>)>,
}

impl Servers {
    /// Nothing is sent yet.
    pub fn named(context: &Context) -> Result<Self> {
        let (env, mut servers) = (&context.env, Self::default());
        if context.offline {
            return Ok(servers);
        }
        let own_cache = env.get_secret(CACHE).filter(|it| Some(*it) != env.get_secret(EXECUTOR));
        if env.get_secret(EXECUTOR).is_some() {
            let names = if own_cache.is_some() { &[EXECUTOR][..] } else { &[EXECUTOR, CACHE] };
            let settings = Settings::read(env, names)?;
            let grpc = Arc::new(Grpc::new(&settings));
            let endpoint = Endpoint::new("executor", &settings, grpc.clone(), context);
            (servers.cache, servers.executor) = (Some(endpoint.clone()), Some((endpoint, grpc)));
        }
        if own_cache.is_some() {
            let settings = Settings::read(env, &[CACHE])?;
            let storage: Arc<dyn Storage> = match settings.is_grpc() {
                true => Arc::new(Grpc::new(&settings)),
                false => Arc::new(Http::new(&settings)),
            };
            servers.cache = Some(Endpoint::new("cache", &settings, storage, context));
        }
        Ok(servers)
    }
}
