//! The Remote Execution API, version 2, for threads that block. This file has the connection, what
//! the server can do, and how a call is limited and tried again.

mod cas;
mod execution;

use std::error::Error as _;
use std::pin::{Pin, pin};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use gpukiln_base::process;
use prost::Message;
use rustc_hash::FxHashMap;
use tokio::runtime::{self, Runtime};
use tokio::sync::Semaphore;
use tonic::body::Body;
use tonic::codegen::http::Response;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::transport::{self, Certificate, ClientTlsConfig, Identity};
use tonic::{Code, Extensions, Request, Status};
use tonic_types::StatusExt;
use tower::util::MapResponse;

pub use self::execution::{Ending, Stage};
use super::api::capabilities_client::CapabilitiesClient;
use super::patience::{Backoff, Patience};
use super::{Fault, Settings, api};

/// How often a wait looks whether it is still wanted. Hundreds may be waiting.
const TICK: Duration = Duration::from_millis(100);
/// More would only share the same wire, and each would seem to stall.
const TRANSFERS_AT_ONCE: usize = 8;
/// A connection that breaks this often in a row is not coming back.
const CONNECTION_TRIES: u32 = 5;
/// Enough to keep a fast wire full across an ocean.
const WINDOW: u32 = 16 << 20;

type Channel = MapResponse<transport::Channel, fn(Response<Body>) -> Response<Body>>;

pub struct Grpc {
    settings: Settings,
    instance: String,
    metadata: MetadataMap,
    patience: Patience,
    transfers: Semaphore,
    /// Each is a connection of its own, made on first use.
    channels: Mutex<FxHashMap<usize, Channel>>,
    runtime: OnceLock<Option<Runtime>>,
    abilities: OnceLock<Result<Abilities, Fault>>,
    has_answered: AtomicBool,
    /// Set by the first call that finds it dead, so that the others need not.
    loss: OnceLock<Fault>,
}

/// What a server says that it can do.
pub struct Abilities {
    /// The newest minor version of the API that it speaks.
    pub minor_version: i32,
    pub executes: bool,
    takes_results: bool,
    largest_batch: u64,
    largest_blob: u64,
}

/// When a call last got further.
#[derive(Clone)]
struct Pulse(Arc<Mutex<Instant>>);

impl Pulse {
    fn new() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    fn beat(&self) {
        *self.0.lock().unwrap() = Instant::now();
    }

    fn silence(&self) -> Duration {
        self.0.lock().unwrap().elapsed()
    }
}

/// How many bytes a call moves in all, and how many between two beats of its pulse.
#[derive(Clone, Copy, Default)]
struct Load {
    total: u64,
    piece: u64,
}

impl Grpc {
    pub(super) fn new(settings: &Settings) -> Self {
        let caller = api::RequestMetadata {
            tool_details: Some(api::ToolDetails {
                tool_name: "gpukiln".into(),
                tool_version: env!("CARGO_PKG_VERSION").into(),
            }),
            tool_invocation_id: uuid::Uuid::new_v4().to_string(),
            ..Default::default()
        };
        let mut metadata = MetadataMap::from_headers(settings.headers.clone());
        metadata.insert_bin(
            "build.bazel.remote.execution.v2.requestmetadata-bin",
            MetadataValue::from_bytes(&caller.encode_to_vec()),
        );
        let path = percent_encoding::percent_decode_str(settings.url.path().trim_matches('/'));
        Self {
            settings: settings.clone(),
            instance: path.decode_utf8_lossy().into(),
            metadata,
            patience: Patience::new(settings.patience),
            transfers: Semaphore::new(TRANSFERS_AT_ONCE),
            channels: Mutex::default(),
            runtime: OnceLock::new(),
            abilities: OnceLock::new(),
            has_answered: false.into(),
            loss: OnceLock::new(),
        }
    }

    /// How long it may take to answer a small call.
    pub fn timeout(&self) -> Duration {
        self.patience.timeout(0)
    }

    pub fn abilities(&self) -> Result<&Abilities, Fault> {
        let ask = || self.capabilities(0).and_then(|said| Abilities::of(&said));
        self.abilities.get_or_init(ask).as_ref().map_err(Fault::clone)
    }

    fn capabilities(&self, connection: usize) -> Result<api::ServerCapabilities, Fault> {
        let channel = self.channel(connection)?;
        self.call(Load::default(), async |_| {
            let question = api::GetCapabilitiesRequest { instance_name: self.instance.clone() };
            let mut client = CapabilitiesClient::new(channel.clone());
            Ok(client.get_capabilities(self.request(question)).await?.into_inner())
        })
    }

    fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.metadata.clone(), Extensions::new(), message)
    }

    /// Makes one call, and again while its failure may pass.
    fn call<T>(
        &self,
        load: Load,
        mut attempt: impl AsyncFnMut(Pulse) -> Result<T, Status>,
    ) -> Result<T, Fault> {
        let mut backoff = self.patience.backoff();
        loop {
            let (pulse, start) = (Pulse::new(), Instant::now());
            let mut answer = pin!(attempt(pulse.clone()));
            let answer = loop {
                match self.poll(answer.as_mut())? {
                    Some(answer) => break answer,
                    None if pulse.silence() > self.patience.timeout(load.piece) => {
                        return Err(self.lose(Fault::Slow));
                    }
                    None => {}
                }
            };
            match answer {
                Ok(answer) => {
                    self.has_answered.store(true, Relaxed);
                    self.patience.account(start, load.total).map_err(|it| self.lose(it))?;
                    return Ok(answer);
                }
                Err(status) => self.bear(&status, &mut backoff)?,
            }
        }
    }

    /// Like [`Self::call`], for one that moves files. It may also fail for a reason of our own.
    fn transfer<T>(
        &self,
        load: Load,
        mut attempt: impl AsyncFnMut(Pulse) -> Result<Result<T, Fault>, Status>,
    ) -> Result<T, Fault> {
        let _turn = self.runtime()?.block_on(self.transfers.acquire());
        self.call(load, &mut attempt)?
    }

    /// Gives a future one tick.
    fn poll<T>(&self, future: Pin<&mut impl Future<Output = T>>) -> Result<Option<T>, Fault> {
        match self.loss.get() {
            Some(loss) => Err(loss.clone()),
            None if process::is_interrupted() => Err(Fault::Local),
            None => self.within(TICK, future),
        }
    }

    fn within<T>(
        &self,
        time: Duration,
        future: impl Future<Output = T>,
    ) -> Result<Option<T>, Fault> {
        Ok(self.runtime()?.block_on(async { tokio::time::timeout(time, future).await.ok() }))
    }

    /// Pauses, if a call that failed so is worth another try.
    fn bear(&self, status: &Status, backoff: &mut Backoff) -> Result<(), Fault> {
        // What the server itself said has no cause on this side.
        if status.source().is_some() {
            let may_return = self.has_answered.load(Relaxed) && backoff.tries < CONNECTION_TRIES;
            return match may_return && backoff.pause(None) {
                true => Ok(()),
                false => Err(self.lose(Fault::unreachable(status))),
            };
        }
        let answer = format!("{:?}: {}", status.code(), status.message());
        let asked = status.get_details_retry_info().and_then(|info| info.retry_delay);
        let is_busy =
            matches!(status.code(), Code::Unavailable | Code::ResourceExhausted | Code::Aborted);
        match status.code() {
            _ if (is_busy || asked.is_some()) && backoff.pause(asked) => Ok(()),
            _ if process::is_interrupted() => Err(Fault::Local),
            _ if is_busy => Err(Fault::Full(answer)),
            Code::Unauthenticated | Code::PermissionDenied => Err(Fault::Denied(answer)),
            _ => Err(Fault::Refused(answer)),
        }
    }

    fn lose(&self, fault: Fault) -> Fault {
        if process::is_interrupted() {
            Fault::Local
        } else {
            self.loss.get_or_init(|| fault).clone()
        }
    }

    fn runtime(&self) -> Result<&Runtime, Fault> {
        let start =
            || runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().ok();
        self.runtime.get_or_init(start).as_ref().ok_or(Fault::Local)
    }

    /// It connects when it is used, and again after a break.
    fn channel(&self, connection: usize) -> Result<Channel, Fault> {
        let (_inside, mut channels) = (self.runtime()?.enter(), self.channels.lock().unwrap());
        if let Some(channel) = channels.get(&connection) {
            return Ok(channel.clone());
        }
        let channel = self.connect().map_err(|error| Fault::unreachable(&error))?;
        Ok(channels.entry(connection).or_insert(channel).clone())
    }

    fn connect(&self) -> Result<Channel, transport::Error> {
        let Settings { url, roots, identity, .. } = &self.settings;
        let address = self.settings.origin().replacen("grpc", "http", 1);
        let mut endpoint = transport::Endpoint::from_shared(address)?
            .user_agent(concat!("gpukiln/", env!("CARGO_PKG_VERSION")))?
            .initial_stream_window_size(WINDOW)
            .initial_connection_window_size(WINDOW);
        if url.scheme() == "grpcs" {
            let mut tls = match roots {
                Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            if let Some((certificate, key)) = identity {
                tls = tls.identity(Identity::from_pem(certificate, key));
            }
            endpoint = endpoint.tls_config(tls)?;
        }
        // A proxy's error page would be read as a message, and hide the status that it came with.
        let drop_page = |it: Response<Body>| {
            if it.status().is_success() { it } else { it.map(|_| Body::empty()) }
        };
        Ok(MapResponse::new(endpoint.connect_lazy(), drop_page))
    }
}

impl Drop for Grpc {
    /// A lookup of a name that hangs must not keep the process.
    fn drop(&mut self) {
        self.runtime.take().flatten().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Abilities {
    fn of(said: &api::ServerCapabilities) -> Result<Self, Fault> {
        let (low, high) = (said.low_api_version.as_ref(), said.high_api_version.as_ref());
        if low.is_some_and(|it| it.major > 2) || high.is_some_and(|it| it.major < 2) {
            return Err(Fault::Unfit("does not speak version 2 of the API".into()));
        }
        let cache = said.cache_capabilities.clone().unwrap_or_default();
        let execution = said.execution_capabilities.clone().unwrap_or_default();
        let sha256 = api::digest_function::Value::Sha256 as i32;
        if !cache.digest_functions.is_empty() && !cache.digest_functions.contains(&sha256) {
            return Err(Fault::Unfit("does not take SHA-256".into()));
        }
        let limit = |bytes: i64| u64::try_from(bytes).ok().filter(|&it| it > 0).unwrap_or(u64::MAX);
        Ok(Self {
            minor_version: high.map_or(0, |it| if it.major > 2 { i32::MAX } else { it.minor }),
            executes: execution.exec_enabled,
            takes_results: cache
                .action_cache_update_capabilities
                .is_none_or(|it| it.update_enabled),
            largest_batch: limit(cache.max_batch_total_size_bytes),
            largest_blob: limit(cache.max_cas_blob_size_bytes),
        })
    }
}

/// A status that came inside an answer, as one that ended a call.
fn status_of(inner: &bazel_remote_apis::google::rpc::Status) -> Option<Status> {
    let (code, details) = (Code::from(inner.code), inner.encode_to_vec().into());
    (code != Code::Ok).then(|| Status::with_details(code, &inner.message, details))
}
