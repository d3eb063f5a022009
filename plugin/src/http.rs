//! HTTP, as agents and registries get it.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::header::LOCATION;
use reqwest::{Client, ClientBuilder, Response, redirect};
use serde_json::Value;
use url::{Host, Url};

/// For requests that wait for no agent's work.
pub const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: usize = 256 * 1024 * 1024;

/// Follows no redirect, which could take a credential elsewhere.
pub fn client_for(url: &Url) -> ClientBuilder {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but needs no C toolchain beyond cc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().user_agent(concat!("kubectl-a2a/", env!("CARGO_PKG_VERSION")));
    let builder = builder.redirect(redirect::Policy::none()).connect_timeout(Duration::from_secs(10));
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Its errors do not quote the URL, which may hold a password.
pub fn parse_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).context("the URL is not valid")?;
    ensure!(matches!(url.scheme(), "http" | "https"), "the URL must start with http:// or https://");
    ensure!(url.username().is_empty() && url.password().is_none(), "the URL must not hold credentials; use a flag");
    Ok(url)
}

/// `url` with `path` after its own.
pub fn below(url: &Url, path: &str) -> Url {
    let mut joined = url.clone();
    joined.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
    joined
}

pub async fn send(request: reqwest::RequestBuilder) -> anyhow::Result<Response> {
    let response = request.send().await.map_err(|error| {
        let origin = error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        anyhow::Error::from(error.without_url()).context(format!("cannot reach {origin}"))
    })?;
    if let Some(location) = response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
        bail!(
            "the server redirects to {}; name that URL if you trust it",
            String::from_utf8_lossy(location.as_bytes())
        );
    }
    Ok(response)
}

/// The body, or null if it is not JSON.
pub async fn json(response: Response) -> anyhow::Result<Value> {
    Ok(serde_json::from_slice(&body(response).await?).unwrap_or_default())
}

pub async fn body(mut response: Response) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        ensure!(body.len() + chunk.len() <= MAX_BODY_BYTES, "the reply is larger than 256 MiB");
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Reads JSON from servers that may leave anything out.
pub trait Fields {
    fn at(&self, pointer: &str) -> &Value;

    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    fn list(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }
}

impl Fields for Value {
    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }
}
