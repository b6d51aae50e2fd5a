//! GET and PUT, with a limit on how long a server can hold up a build.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use gpukiln_base::{Env, Error, Result, process};
use reqwest::blocking::{Body, Client, RequestBuilder};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{StatusCode, Url};

pub const ADDRESS: &str = "GPUKILN_REMOTE_CACHE";
const TIMEOUT: &str = "GPUKILN_REMOTE_CACHE_TIMEOUT";
const DEFAULT_PATIENCE: Duration = Duration::from_secs(5);
/// A transfer is on time if it takes this long, plus its bytes at this rate.
const FAIR_LATENCY: Duration = Duration::from_secs(1);
const FAIR_BYTES_PER_SECOND: f64 = 250_000.0;

#[derive(Debug, PartialEq)]
pub enum Fault {
    Unreachable(String),
    Slow,
    Refused(StatusCode),
    RefusedUpload(StatusCode),
    /// What came is not what was asked for.
    Damaged,
    /// Nothing that the server did: an interrupt, or a full disk here.
    Local,
}

pub struct Server {
    url: Url,
    headers: HeaderMap,
    /// Made on first use, so that a build with nothing to do pays nothing.
    client: OnceLock<Result<Client, String>>,
    patience: Duration,
    /// By how much recent transfers were late, less what prompt ones made up for. A timeout alone
    /// would let a server be just under it a thousand times.
    lateness: Mutex<Duration>,
}

impl Server {
    /// No message quotes the address or the token, as either may hold a secret.
    pub fn new(address: &str, env: &Env) -> Result<Self> {
        let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Error::invalid(format!("{ADDRESS} is not an http:// or https:// address"))
                .hint("give the address below which the folders `ac` and `cas` lie")
        })?;
        let mut headers = HeaderMap::new();
        let token = env.remote_cache_token.as_deref().unwrap_or_default().trim();
        if !token.is_empty() {
            let mut value = HeaderValue::from_str(&format!("Bearer {token}")).map_err(|_| {
                Error::invalid(format!("{ADDRESS}_TOKEN has a line break or a control character"))
            })?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let patience = env.get(TIMEOUT).map_or(Ok(DEFAULT_PATIENCE), |text| {
            let seconds = text.parse().ok().filter(|seconds| (0.0..=3600.0).contains(seconds));
            seconds.map(Duration::from_secs_f64).ok_or_else(|| {
                Error::invalid(format!("{TIMEOUT}: `{text}` is not a number of seconds up to 3600"))
            })
        })?;
        Ok(Self { url, headers, client: OnceLock::new(), patience, lateness: Mutex::default() })
    }

    /// The address without a password, a path or a query.
    pub fn name(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Writes at most `limit` bytes to `sink`. Returns whether the server has the file.
    pub fn get(&self, path: [&str; 2], limit: u64, sink: &mut impl Write) -> Result<bool, Fault> {
        let request = self.client()?.get(self.url_of(path));
        let start = Instant::now();
        let mut response = request.send().map_err(|error| fault(&error))?;
        let mut received = 0;
        let is_found = match response.status() {
            StatusCode::OK => true,
            StatusCode::NOT_FOUND => false,
            status => return Err(Fault::Refused(status)),
        };
        let mut buffer = vec![0; 1 << 16];
        // The body of a miss is read too, which frees the connection for the next request.
        loop {
            let count = response.read(&mut buffer).map_err(|error| fault(&error))?;
            received += count as u64;
            match count {
                0 => return self.account(start, received).map(|()| is_found),
                _ if received > limit.max(buffer.len() as u64) => return Err(Fault::Damaged),
                _ if start.elapsed() > fair_time(received) + self.patience => {
                    return Err(Fault::Slow);
                }
                _ if process::is_interrupted() => return Err(Fault::Local),
                _ if is_found => sink.write_all(&buffer[..count]).map_err(|_| Fault::Local)?,
                _ => {}
            }
        }
    }

    pub fn put_bytes(&self, path: [&str; 2], bytes: Vec<u8>) -> Result<(), Fault> {
        let size = bytes.len() as u64;
        self.put(self.client()?.put(self.url_of(path)).body(bytes), size)
    }

    pub fn put_file(&self, path: [&str; 2], file: File, size: u64) -> Result<(), Fault> {
        self.put(self.client()?.put(self.url_of(path)).body(Body::sized(file, size)), size)
    }

    fn put(&self, request: RequestBuilder, size: u64) -> Result<(), Fault> {
        let start = Instant::now();
        let response = request.timeout(fair_time(size) + self.patience).send();
        match response.map_err(|error| fault(&error))?.status() {
            status if status.is_success() => self.account(start, size),
            status => Err(Fault::RefusedUpload(status)),
        }
    }

    fn account(&self, start: Instant, bytes: u64) -> Result<(), Fault> {
        let mut lateness = self.lateness.lock().unwrap();
        *lateness = (*lateness + start.elapsed()).saturating_sub(fair_time(bytes));
        if *lateness > self.patience { Err(Fault::Slow) } else { Ok(()) }
    }

    fn url_of(&self, path: [&str; 2]) -> Url {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an http address has a path").pop_if_empty().extend(path);
        url
    }

    fn client(&self) -> Result<&Client, Fault> {
        let build = || {
            let mut builder = Client::builder()
                .user_agent(concat!("gpukiln/", env!("CARGO_PKG_VERSION")))
                .default_headers(self.headers.clone())
                // The token, and the build's files, go to the given server and no other.
                .redirect(reqwest::redirect::Policy::none())
                .timeout(FAIR_LATENCY + self.patience);
            if self.url.scheme() == "http" {
                // Loading the machine's certificates takes longer than many whole builds.
                builder = builder.tls_certs_only([]);
            }
            if matches!(self.url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
                builder = builder.no_proxy();
            }
            builder.build().map_err(|error| root_cause(&error))
        };
        self.client.get_or_init(build).as_ref().map_err(|cause| Fault::Unreachable(cause.clone()))
    }
}

fn fair_time(bytes: u64) -> Duration {
    FAIR_LATENCY + Duration::from_secs_f64(bytes as f64 / FAIR_BYTES_PER_SECOND)
}

fn fault(error: &(dyn std::error::Error + 'static)) -> Fault {
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref());
    let own = wrapped.map_or(error, |wrapped| wrapped).downcast_ref::<reqwest::Error>();
    match own.is_some_and(reqwest::Error::is_timeout) {
        true => Fault::Slow,
        false => Fault::Unreachable(root_cause(error)),
    }
}

/// Only the outermost error, which is left out, spells the address.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}
