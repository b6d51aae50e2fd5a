//! Bazel's HTTP cache: results in `ac` and blobs in `cas`, with GET, HEAD and PUT.

use std::io::{Read, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gpukiln_base::process;
use prost::Message;
use reqwest::blocking::{Body, Client, RequestBuilder, Response};
use reqwest::header::RETRY_AFTER;
use reqwest::{Certificate, Identity, StatusCode, Url};

use super::patience::Patience;
use super::{BlobId, Fault, Payload, Settings, Storage, api};

const LARGEST_RESULT: u64 = 4 << 20;

pub struct Http {
    settings: Settings,
    patience: Patience,
    /// Made on first use, so that a build with nothing to do pays nothing.
    client: OnceLock<Result<Client, Fault>>,
}

impl Storage for Http {
    fn lacking(&self, ids: &[BlobId]) -> Result<Vec<BlobId>, Fault> {
        let mut lacking = vec![];
        for &id in ids {
            let (response, start) = self.ask(|client| Ok(client.head(self.url_of("cas", id))))?;
            self.patience.account(start, 0)?;
            // A server that does not know HEAD gets the file again.
            lacking.extend((response.status() != StatusCode::OK).then_some(id));
        }
        Ok(lacking)
    }

    fn write(&self, payloads: &[&Payload]) -> Result<(), Fault> {
        payloads.iter().try_for_each(|payload| self.put(self.url_of("cas", payload.id), payload))
    }

    fn read(&self, id: BlobId, sink: &mut dyn Write) -> Result<bool, Fault> {
        self.get(self.url_of("cas", id), id.size, sink)
    }

    fn result_of(&self, action: BlobId) -> Result<Option<api::ActionResult>, Fault> {
        let mut bytes = vec![];
        let is_found = self.get(self.url_of("ac", action), LARGEST_RESULT, &mut bytes)?;
        is_found.then(|| Message::decode(&bytes[..]).map_err(|_| Fault::Damaged)).transpose()
    }

    fn set_result_of(&self, action: BlobId, result: &api::ActionResult) -> Result<(), Fault> {
        self.put(self.url_of("ac", action), &Payload::message(result))
    }

    fn takes_results(&self) -> Result<bool, Fault> {
        Ok(true)
    }

    fn wants_actions(&self) -> bool {
        false
    }
}

impl Http {
    pub(super) fn new(settings: &Settings) -> Self {
        let patience = Patience::new(settings.patience);
        Self { settings: settings.clone(), patience, client: OnceLock::new() }
    }

    /// Writes at most `limit` bytes to `sink`. Returns whether the server has the file.
    fn get(&self, url: Url, limit: u64, sink: &mut dyn Write) -> Result<bool, Fault> {
        let (mut response, start) = self.ask(|client| Ok(client.get(url.clone())))?;
        let is_found = match response.status() {
            StatusCode::OK => true,
            StatusCode::NOT_FOUND => false,
            status => return Err(refusal(status)),
        };
        let (mut buffer, mut received) = (vec![0; 1 << 16], 0);
        // The body of a miss is read too, which frees the connection for the next request.
        loop {
            let count = response.read(&mut buffer).map_err(|error| breakdown(&error))?;
            received += count as u64;
            match count {
                0 => return self.patience.account(start, received).map(|()| is_found),
                _ if received > limit.max(buffer.len() as u64) => return Err(Fault::Damaged),
                _ if start.elapsed() > self.patience.timeout(received) => return Err(Fault::Slow),
                _ if process::is_interrupted() => return Err(Fault::Local),
                _ if is_found => sink.write_all(&buffer[..count])?,
                _ => {}
            }
        }
    }

    fn put(&self, url: Url, payload: &Payload) -> Result<(), Fault> {
        let size = payload.id.size;
        let (response, start) = self.ask(|client| {
            let request = client.put(url.clone()).body(Body::sized(payload.open()?, size));
            Ok(request.timeout(self.patience.timeout(size)))
        })?;
        match response.status() {
            status if status.is_success() => self.patience.account(start, size),
            StatusCode::PAYLOAD_TOO_LARGE => Err(Fault::TooLarge),
            status => Err(refusal(status).in_upload()),
        }
    }

    /// Tries again while the server is busy. Also returns when the last try began.
    fn ask(
        &self,
        request: impl Fn(&Client) -> Result<RequestBuilder, Fault>,
    ) -> Result<(Response, Instant), Fault> {
        let mut backoff = self.patience.backoff();
        loop {
            let (request, start) = (request(self.client()?)?, Instant::now());
            let response = request.send().map_err(|error| breakdown(&error))?;
            let asked = response.headers().get(RETRY_AFTER);
            let asked =
                asked.and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
            if !is_busy(response.status()) || !backoff.pause(asked) {
                return Ok((response, start));
            }
        }
    }

    fn url_of(&self, shelf: &str, id: BlobId) -> Url {
        let mut url = self.settings.url.clone();
        let path = [shelf, &id.hash()];
        url.path_segments_mut().expect("an http address has a path").pop_if_empty().extend(path);
        url
    }

    fn client(&self) -> Result<&Client, Fault> {
        let Settings { url, headers, roots, identity, .. } = &self.settings;
        let build = || {
            let mut builder = Client::builder()
                .user_agent(concat!("gpukiln/", env!("CARGO_PKG_VERSION")))
                .default_headers(headers.clone())
                // The token, and the build's files, go to the given server and no other.
                .redirect(reqwest::redirect::Policy::none())
                .timeout(self.patience.timeout(0));
            if let Some(pem) = roots {
                builder = builder.tls_certs_only(Certificate::from_pem_bundle(pem)?);
            } else if url.scheme() == "http" {
                // Loading the machine's certificates takes longer than many whole builds.
                builder = builder.tls_certs_only([]);
            }
            if let Some((certificate, key)) = identity {
                builder =
                    builder.identity(Identity::from_pem(&[certificate, &b"\n"[..], key].concat())?);
            }
            if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
                builder = builder.no_proxy();
            }
            builder.build()
        };
        let client = self.client.get_or_init(|| build().map_err(|it| Fault::unreachable(&it)));
        client.as_ref().map_err(Fault::clone)
    }
}

fn is_busy(status: StatusCode) -> bool {
    matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE)
}

fn refusal(status: StatusCode) -> Fault {
    match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Fault::Denied(status.to_string()),
        _ if is_busy(status) => Fault::Full(status.to_string()),
        _ => Fault::Refused(status.to_string()),
    }
}

fn breakdown(error: &(dyn std::error::Error + 'static)) -> Fault {
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(|error| error.get_ref());
    let own = wrapped.map_or(error, |wrapped| wrapped).downcast_ref::<reqwest::Error>();
    if own.is_some_and(reqwest::Error::is_timeout) {
        Fault::Slow
    } else {
        Fault::unreachable(error)
    }
}
