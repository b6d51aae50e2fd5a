//! The variables that say how to reach one server.
//!
//! No message quotes an address, a token or a header, as any of them may hold a secret.

use std::time::Duration;

use gpukiln_base::{Env, Error, IoContext, Result};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Identity, Url};

pub const CACHE: &str = "GPUKILN_REMOTE_CACHE";
pub const EXECUTOR: &str = "GPUKILN_REMOTE_EXECUTOR";

/// Of what a server says, this much is shown.
const LONGEST_ANSWER: usize = 400;

#[derive(Clone)]
pub struct Settings {
    /// The one with the address. The names of the others start with it.
    pub variable: &'static str,
    pub url: Url,
    pub headers: HeaderMap,
    /// The certificates to trust in place of the system's, as PEM.
    pub roots: Option<Vec<u8>>,
    /// Our certificate and its key, as PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub patience: Duration,
}

impl Settings {
    /// The first of `variables` has the address. A setting may be named after any of them.
    pub fn read(env: &Env, variables: &[&'static str]) -> Result<Self> {
        let setting = |suffix: &str| {
            let mut names = variables.iter().map(|variable| format!("{variable}_{suffix}"));
            names.find_map(|name| Some((env.get_secret(&name)?, name)))
        };
        let variable = variables[0];
        let url = address(variable, env.get_secret(variable).unwrap_or_default())?;

        let mut headers = HeaderMap::new();
        if let Some((token, name)) = setting("TOKEN").filter(|(it, _)| !it.trim().is_empty()) {
            headers
                .insert(AUTHORIZATION, header_value(&name, &format!("Bearer {}", token.trim()))?);
        }
        if let Some((list, name)) = setting("HEADERS") {
            for (header, value) in pairs(&name, list)? {
                let header = HeaderName::try_from(header).map_err(|_| {
                    Error::invalid(format!("{name} has a name that no header can have"))
                        .hint("write it as `x-api-key=VALUE`")
                })?;
                headers.append(header, header_value(&name, value)?);
            }
        }

        let is_tls = url.scheme().ends_with('s');
        let file = |suffix| match setting(suffix) {
            Some((_, name)) if !is_tls => {
                Err(Error::invalid(format!("{name} is set, and {variable} does not use TLS"))
                    .hint("start the address with `grpcs://` or `https://`"))
            }
            Some((path, name)) => {
                let bytes =
                    std::fs::read(env.absolute(path)).cannot("read", format!("the file of {name}"));
                let bytes = bytes.map_err(|error| Error::invalid(error.message()));
                Ok(Some((bytes.map_err(|error| error.hint("give the path of a PEM file"))?, name)))
            }
            None => Ok(None),
        };
        let roots = file("CA")?;
        if let Some((pem, name)) = &roots
            && Certificate::from_pem_bundle(pem).unwrap_or_default().is_empty()
        {
            return Err(Error::invalid(format!("the file of {name} has no PEM certificate")));
        }
        let identity = match (file("CERT")?, file("KEY")?) {
            (None, None) => None,
            (Some((certificate, _)), Some((key, _)))
                if Identity::from_pem(&[&certificate[..], b"\n", &key].concat()).is_ok() =>
            {
                Some((certificate, key))
            }
            _ => {
                return Err(Error::invalid(format!(
                    "{variable}_CERT and {variable}_KEY are not a certificate and its key"
                ))
                .hint("set both, each to a PEM file; the key must have no passphrase"));
            }
        };

        // To lose a farm costs more than to lose a cache.
        let usual = Duration::from_secs(if variable == EXECUTOR { 15 } else { 5 });
        let patience = setting("TIMEOUT").map_or(Ok(usual), |(text, name)| {
            let seconds = text.parse().ok().filter(|seconds| (0.0..=3600.0).contains(seconds));
            seconds.map(Duration::from_secs_f64).ok_or_else(|| {
                Error::invalid(format!("{name}: `{text}` is not a number of seconds up to 3600"))
            })
        })?;
        Ok(Self { variable, url, headers, roots: roots.map(|(pem, _)| pem), identity, patience })
    }

    pub fn is_grpc(&self) -> bool {
        self.url.scheme().starts_with("grpc")
    }

    /// The address without a password, a path or a query.
    pub fn origin(&self) -> String {
        let port = self.url.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}://{}{port}", self.url.scheme(), self.url.host_str().unwrap_or_default())
    }

    /// Makes a server's words fit to print. It may have repeated what we sent.
    pub fn censor(&self, text: &str) -> String {
        let values = self.headers.values().filter_map(|value| value.to_str().ok());
        // A word such as `Bearer` may come before the secret.
        let secrets = values.filter_map(|value| value.rsplit(' ').next()).filter(|it| it.len() > 3);
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(LONGEST_ANSWER).collect()
    }
}

fn address(variable: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| url.host_str().is_some_and(|it| !it.is_empty()));
    let grpc = "write it as `grpcs://HOST:PORT/INSTANCE`, or with `grpc://` for no TLS";
    match url {
        Some(url) if matches!(url.scheme(), "grpc" | "grpcs") => {
            match url.authority().contains('@') {
                true => Err(Error::invalid(format!("{variable}: a gRPC address takes no user"))
                    .hint(format!("put the secret in {variable}_TOKEN or {variable}_HEADERS"))),
                false => Ok(url),
            }
        }
        Some(url) if matches!(url.scheme(), "http" | "https") && variable == CACHE => Ok(url),
        _ if variable == CACHE => Err(Error::invalid(format!(
            "{variable} is not an http:// or https:// address, nor a grpc:// or grpcs:// one"
        ))
        .hint("for HTTP, give the address below which the folders `ac` and `cas` lie")
        .hint(format!("for gRPC, {grpc}"))),
        _ => {
            Err(Error::invalid(format!("{variable} is not a grpc:// or grpcs:// address"))
                .hint(grpc))
        }
    }
}

fn header_value(variable: &str, text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        Error::invalid(format!("{variable} has a line break or a control character"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}

/// Reads `NAME=VALUE,NAME=VALUE`. In a list with a line break, a comma is part of a value.
pub fn pairs<'a>(variable: &str, list: &'a str) -> Result<Vec<(&'a str, &'a str)>> {
    let items = list.split(if list.contains('\n') { '\n' } else { ',' });
    let pair = |(item, number): (&'a str, usize)| {
        let pair = item.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
        pair.filter(|(name, _)| !name.is_empty()).ok_or_else(|| {
            Error::invalid(format!("{variable}: item {number} is not NAME=VALUE"))
                .hint("put commas between the items, or line breaks if a value has a comma")
        })
    };
    items.zip(1..).filter(|(item, _)| !item.trim().is_empty()).map(pair).collect()
}
