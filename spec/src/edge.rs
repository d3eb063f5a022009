//! How requests reach the sidecar: transport, hosts and limits.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quotas::{self, AMOUNTS, CallerLimits, TaskQuota};
use crate::{A2AAgentSpec, Duration, MIB, Problems};

const COUNTS: RangeInclusive<u32> = 1..=1_000_000;
const BYTES_IN_FLIGHT: RangeInclusive<u64> = MIB..=16 * 1024 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PlainHttp {
    Loopback,
    ForwardedHttps,
    Allow,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A Secret with `tls.crt` and `tls.key`. A renewed certificate is picked up without a restart.
    #[serde(default)]
    #[schemars(!default)]
    pub secret_name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Limits {
    /// Open connections.
    #[schemars(range(min = *COUNTS.start(), max = *COUNTS.end()))]
    pub max_connections: u32,
    /// Streams and blocking sends that one caller has open. Anonymous callers count by address.
    #[schemars(range(min = *COUNTS.start(), max = *COUNTS.end()))]
    pub max_streams_per_caller: u32,
    /// Requests a second from one caller, with bursts of as many. Anonymous callers count by address.
    #[schemars(range(min = *COUNTS.start(), max = *COUNTS.end()))]
    pub requests_per_second: u32,
    /// Tasks of one caller that have not ended. Past this, their new tasks get 429. Anonymous callers count as one.
    #[schemars(range(min = *AMOUNTS.start(), max = *AMOUNTS.end()))]
    pub max_unfinished_tasks_per_caller: u64,
    /// Bytes that one caller's tasks take in the store. Past this, their new tasks get 429 until older ones expire.
    #[schemars(range(min = *AMOUNTS.start(), max = *AMOUNTS.end()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_stored_bytes_per_caller: Option<u64>,
    /// Tasks that one caller may start between two midnights, UTC.
    #[schemars(range(min = *AMOUNTS.start(), max = *AMOUNTS.end()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks_per_caller_per_day: Option<u64>,
    /// Other quotas for named callers. The first entry that names a caller applies.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<CallerLimits>,
    /// Sizes the memory budgets for large requests, turns, reads and what the agent sends back.
    /// The sidecar's memory limit should be ten times this.
    #[schemars(range(min = *BYTES_IN_FLIGHT.start(), max = *BYTES_IN_FLIGHT.end()))]
    pub max_bytes_in_flight: u64,
    /// Time allowed for a TLS handshake, for a request's headers, and between two pieces of its body.
    pub header_timeout: Duration,
    /// Time allowed for a whole request body, and for a caller to read a reply or a stream event.
    pub body_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_connections: 12_000,
            max_streams_per_caller: 1_000,
            requests_per_second: 10_000,
            max_unfinished_tasks_per_caller: 100_000,
            max_stored_bytes_per_caller: None,
            tasks_per_caller_per_day: None,
            overrides: Vec::new(),
            max_bytes_in_flight: 48 * MIB,
            header_timeout: Duration::seconds(10),
            body_timeout: Duration::seconds(60),
        }
    }
}

impl Limits {
    /// For the caller with this issuer and subject, or for anonymous callers together.
    pub fn quota_of(&self, caller: Option<(&str, &str)>) -> TaskQuota {
        let own = caller.and_then(|caller| self.overrides.iter().find(|each| each.names(caller)));
        TaskQuota {
            unfinished_tasks: own
                .and_then(|own| own.max_unfinished_tasks_per_caller)
                .unwrap_or(self.max_unfinished_tasks_per_caller),
            stored_bytes: own.and_then(|own| own.max_stored_bytes_per_caller).or(self.max_stored_bytes_per_caller),
            tasks_per_day: own.and_then(|own| own.tasks_per_caller_per_day).or(self.tasks_per_caller_per_day),
        }
    }
}

/// Reads a CIDR range, or one address as the range of itself.
pub fn parse_network(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

pub(crate) fn check(spec: &A2AAgentSpec, problems: &mut Problems) {
    problems.url_path("spec.route", &spec.route);
    problems.check(!spec.route.starts_with("/.well-known"), "spec.route", "must not be under /.well-known");
    if let Some(url) = spec.public_origin.as_ref().and_then(|origin| problems.http_url("spec.publicOrigin", origin)) {
        let bare = url.path() == "/" && url.query().is_none() && url.fragment().is_none();
        problems.check(bare, "spec.publicOrigin", "must have no path or query; set the path in spec.route");
    }
    for (index, host) in spec.allowed_hosts.iter().enumerate() {
        problems.host(format_args!("spec.allowedHosts[{index}]"), host);
    }
    for (index, proxy) in spec.trusted_proxies.iter().enumerate() {
        let message = "must be an address or a CIDR range, for example 10.0.0.0/8";
        problems.check(parse_network(proxy).is_some(), format_args!("spec.trustedProxies[{index}]"), message);
    }
    spec.tls.iter().for_each(|tls| problems.secret_name("spec.tls.secretName", &tls.secret_name));
    let limits = &spec.limits;
    problems.range("spec.limits.maxConnections", limits.max_connections, COUNTS);
    problems.range("spec.limits.maxStreamsPerCaller", limits.max_streams_per_caller, COUNTS);
    problems.range("spec.limits.requestsPerSecond", limits.requests_per_second, COUNTS);
    let amounts = [
        Some(limits.max_unfinished_tasks_per_caller),
        limits.max_stored_bytes_per_caller,
        limits.tasks_per_caller_per_day,
    ];
    quotas::check_amounts("spec.limits", amounts, problems);
    for (index, named) in limits.overrides.iter().enumerate() {
        named.check(&format!("spec.limits.overrides[{index}]"), problems);
    }
    problems.range("spec.limits.maxBytesInFlight", limits.max_bytes_in_flight, BYTES_IN_FLIGHT);
}
