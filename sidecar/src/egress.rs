//! Outbound HTTP. URLs that callers supply go through [`Guard`], and reach only public or allowed addresses.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Response, redirect};
use url::{Host, Url};

pub fn client_builder() -> ClientBuilder {
    let agent = concat!("a2a-sidecar/", env!("CARGO_PKG_VERSION"));
    let builder = Client::builder().user_agent(agent).redirect(redirect::Policy::none());
    builder.connect_timeout(Duration::from_secs(5)).pool_idle_timeout(Duration::from_secs(4))
}

/// Loading the CA roots costs time and memory, so a client is built on first use.
fn lazily(cell: &OnceLock<Client>, builder: impl FnOnce() -> ClientBuilder) -> anyhow::Result<&Client> {
    match cell.get() {
        Some(client) => Ok(client),
        None => builder().build().map(|client| cell.get_or_init(|| client)).context("cannot load the CA roots"),
    }
}

/// For URLs that the manifest gives.
pub fn trusted_client() -> anyhow::Result<&'static Client> {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    lazily(&CLIENT, client_builder)
}

/// A request error with its causes but without its URL, which can hold a credential.
pub fn without_url(error: reqwest::Error) -> anyhow::Error {
    error.without_url().into()
}

pub async fn read_limited(mut response: Response, limit: u64) -> anyhow::Result<Vec<u8>> {
    let too_large = || format!("it is larger than {limit} bytes");
    ensure!(response.content_length().is_none_or(|length| length <= limit), too_large());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(without_url)? {
        ensure!((body.len() + chunk.len()) as u64 <= limit, too_large());
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub struct Guard {
    allowed: Arc<Allowed>,
    client: OnceLock<Client>,
}

#[derive(Default)]
struct Allowed {
    names: Vec<String>,
    networks: Vec<IpNet>,
}

impl Allowed {
    fn permits(&self, address: IpAddr) -> bool {
        is_public(address) || self.networks.iter().any(|network| network.contains(&address.to_canonical()))
    }
}

const REFUSED: &str = "its address is private, and spec.egress.allowedHosts does not name it";

impl Guard {
    pub fn new(allowed_hosts: &[String]) -> Self {
        let mut allowed = Allowed::default();
        for host in allowed_hosts {
            match a2a_spec::parse_network(host.trim_matches(['[', ']'])) {
                Some(network) => allowed.networks.push(network),
                None => allowed.names.push(host.to_ascii_lowercase()),
            }
        }
        Self { allowed: Arc::new(allowed), client: OnceLock::new() }
    }

    /// Judges what can be judged without DNS. Names are judged when they resolve, for the very connection.
    pub fn check(&self, url: &Url) -> anyhow::Result<()> {
        ensure!(matches!(url.scheme(), "http" | "https"), "it is not an http or https URL");
        match url.host() {
            Some(Host::Ipv4(address)) => ensure!(self.allowed.permits(address.into()), REFUSED),
            Some(Host::Ipv6(address)) => ensure!(self.allowed.permits(address.into()), REFUSED),
            Some(Host::Domain(_)) => {}
            None => bail!("it has no host"),
        }
        Ok(())
    }

    /// A request that follows no redirect, and uses no proxy, which would resolve the name out of our sight.
    pub fn request(&self, method: http::Method, url: Url) -> anyhow::Result<reqwest::RequestBuilder> {
        self.check(&url)?;
        let builder = || client_builder().no_proxy().dns_resolver(Resolver(Arc::clone(&self.allowed)));
        Ok(lazily(&self.client, builder)?.request(method, url))
    }
}

struct Resolver(Arc<Allowed>);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = Arc::clone(&self.0);
        Box::pin(async move {
            let named = allowed.names.iter().any(|allowed| allowed == name.as_str());
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted: Vec<SocketAddr> = found.filter(|address| named || allowed.permits(address.ip())).collect();
            if permitted.is_empty() { Err(REFUSED.into()) } else { Ok(Box::new(permitted.into_iter()) as Addrs) }
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => ip_rfc::global_v4(&address) && !address.is_multicast(),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let carries = |high: u16, low: u16| is_public(IpAddr::V4((u32::from(high) << 16 | u32::from(low)).into()));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them. Teredo hides it.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => carries(high, low),
        [0x2001, 0, ..] => false,
        [first, ..] => first & 0xe000 == 0x2000 && ip_rfc::global_v6(&address),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(allowed: &[&str], url: &str) -> bool {
        let allowed: Vec<String> = allowed.iter().map(|host| host.to_string()).collect();
        Guard::new(&allowed).check(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn private_addresses_are_refused_however_they_are_spelt() {
        for host in [
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f000001",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.100.100.200",
            "224.0.0.1",
            "[::1]",
            "[::]",
            "[::ffff:10.0.0.1]",
            "[::10.0.0.1]",
            "[fe80::1]",
            "[fd00:ec2::254]",
            "[64:ff9b::a9fe:a9fe]",
            "[2002:7f00:1::]",
            "[2001::1]",
            "[fec0::1]",
        ] {
            assert!(!passes(&[], &format!("http://{host}/")), "{host}");
        }
    }

    #[test]
    fn public_and_allowed_addresses_pass() {
        assert!(passes(&[], "https://93.184.216.34/") && passes(&[], "https://[2606:2800:220:1::1]/"));
        assert!(passes(&["10.0.0.0/8"], "http://10.1.2.3/") && passes(&["[::1]"], "http://[::1]/"));
        assert!(!passes(&["10.0.0.0/8"], "http://192.168.1.1/") && !passes(&[], "file:///etc/passwd"));
    }
}
