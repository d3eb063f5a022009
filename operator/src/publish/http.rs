//! The HTTP clients. Neither follows a redirect, which could lead out of what the policy allows.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Certificate, Client, Response, redirect};

use super::dns::Resolvers;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BODY_BYTES: usize = 1024 * 1024;

#[derive(Clone)]
pub struct Clients {
    pub registry: Client,
    /// Finds hosts through the configured resolvers, so that it sees what the registry will.
    pub cards: Client,
}

impl Clients {
    pub fn new(extra_roots: &str, resolvers: &[String], timeout: Duration) -> anyhow::Result<Self> {
        let roots = Certificate::from_pem_bundle(extra_roots.as_bytes()).context("publish.caConfigMap is not PEM")?;
        let builder = || {
            let builder = Client::builder().user_agent(concat!("a2a-operator/", env!("CARGO_PKG_VERSION")));
            let builder = builder.redirect(redirect::Policy::none()).timeout(timeout).pool_max_idle_per_host(0);
            builder.tls_certs_merge(roots.clone())
        };
        let cards = match resolvers {
            [] => builder(),
            servers => builder().dns_resolver(Arc::new(Resolvers(servers.to_vec()))),
        };
        Ok(Self { registry: builder().build()?, cards: cards.build()? })
    }
}

/// Loading the CA roots costs time and memory, so clients are built on first use, and when the roots change.
#[derive(Default)]
pub struct ClientCache(Mutex<Option<(String, Clients)>>);

impl ClientCache {
    pub fn get(&self, extra_roots: String, resolvers: &[String]) -> anyhow::Result<Clients> {
        let mut built = self.0.lock();
        if let Some((_, clients)) = built.as_ref().filter(|(roots, _)| *roots == extra_roots) {
            return Ok(clients.clone());
        }
        let clients = Clients::new(&extra_roots, resolvers, TIMEOUT)?;
        *built = Some((extra_roots, clients.clone()));
        Ok(clients)
    }
}

impl Resolve for Resolvers {
    fn resolve(&self, name: Name) -> Resolving {
        let resolvers = self.clone();
        Box::pin(async move {
            let addresses = resolvers.addresses(name.as_str()).await.map_err(|error| format!("{error:#}"))?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

pub async fn read_body(mut response: Response) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        ensure!(body.len() + chunk.len() <= MAX_BODY_BYTES, "the reply is larger than 1 MiB");
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
