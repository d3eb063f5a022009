//! Tells whether two agents claim authorizations in the same place. In doubt, they do not.

use std::net::IpAddr;

use a2a_spec::Manifest;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::resource::names::short_digest;

const DEFAULT_PORT: u16 = 5432;

/// Equal only for agents that share a store. No password goes into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoreId(String);

impl StoreId {
    /// `url` is the value that `storage.postgres.urlSecretRef` names, if it is known.
    pub fn of(manifest: &Manifest, url: Option<&[u8]>) -> Self {
        let Manifest { name, namespace, spec, .. } = manifest;
        let identity = match (&spec.storage.postgres, url.and_then(parse)) {
            (None, _) => json!(["sqlite", namespace, name]),
            (Some(postgres), None) => json!(["secret", namespace, postgres.url_secret_ref]),
            (Some(_), Some(config)) => {
                let hosts: Vec<_> = config.get_hosts().iter().map(|host| full_name(host, manifest)).collect();
                let addresses: Vec<_> =
                    config.get_hostaddrs().iter().map(|ip| full_name(&Host::Tcp(ip.to_string()), manifest)).collect();
                let ports = Some(config.get_ports()).filter(|ports| !ports.is_empty()).unwrap_or(&[DEFAULT_PORT]);
                let (user, database) = (config.get_user(), config.get_dbname().or(config.get_user()));
                // The user and the options can choose another schema, which has its own tables.
                json!(["postgres", hosts, addresses, ports, database, user, config.get_options()])
            }
        };
        Self(short_digest(identity.to_string().as_bytes()))
    }
}

fn parse(url: &[u8]) -> Option<Config> {
    let url = std::str::from_utf8(url).ok()?.trim_start_matches('\u{feff}').trim();
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    // The parser knows fewer values of `sslmode` than the sidecar.
    let options: Vec<_> = query.split('&').filter(|option| !option.starts_with("sslmode=")).collect();
    format!("{base}?{}", options.join("&")).parse().ok()
}

/// A name for the host that means the same in every Pod.
fn full_name(host: &Host, manifest: &Manifest) -> String {
    let in_own_pod = || format!("{}/{}", manifest.namespace, manifest.name);
    let host = match host {
        Host::Tcp(host) => host.trim_end_matches('.').to_ascii_lowercase(),
        #[cfg(unix)]
        Host::Unix(_) => return in_own_pod(),
    };
    match host.parse::<IpAddr>() {
        Ok(address) if address.to_canonical().is_loopback() || address.is_unspecified() => in_own_pod(),
        Ok(address) => address.to_string(),
        Err(_) if host == "localhost" => in_own_pod(),
        Err(_) if !host.contains('.') => format!("{host}.{}", manifest.namespace),
        Err(_) => {
            [".svc.cluster.local", ".svc"].iter().find_map(|zone| host.strip_suffix(zone)).unwrap_or(&host).into()
        }
    }
}
