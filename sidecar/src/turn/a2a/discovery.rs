//! Finds the agent's endpoint and version in its own card.

use std::sync::Arc;
use std::time::Duration;

use a2a_spec::CARD_PATH;
use arc_swap::ArcSwapOption;
use http::{HeaderMap, Method};
use serde::Deserialize;

use crate::turn::{Agent, Result, bad_response};
use a2a_wire::{Json, lenient};

pub struct Endpoint {
    pub path: String,
    pub v03: bool,
    pub streaming: bool,
    pub tenant: Option<String>,
    card: Json,
}

#[derive(Default)]
pub struct Discovered {
    endpoint: ArcSwapOption<Endpoint>,
    /// Why the card cannot be used, for the readiness probe.
    problem: ArcSwapOption<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Card {
    #[serde(deserialize_with = "lenient::list")]
    supported_interfaces: Vec<Interface>,
    #[serde(deserialize_with = "lenient::or_default")]
    capabilities: Capabilities,
    // The rest is how 0.3 lists its interfaces.
    url: Option<String>,
    preferred_transport: Option<String>,
    #[serde(deserialize_with = "lenient::list")]
    additional_interfaces: Vec<Interface>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Interface {
    url: String,
    #[serde(alias = "transport")]
    protocol_binding: Option<String>,
    protocol_version: Option<String>,
    #[serde(deserialize_with = "lenient::non_empty")]
    tenant: Option<String>,
}

#[derive(Default, Deserialize)]
struct Capabilities {
    streaming: Option<bool>,
}

impl Discovered {
    pub fn card(&self) -> Option<Json> {
        self.endpoint.load().as_ref().map(|endpoint| endpoint.card.clone())
    }

    pub fn problem(&self) -> Option<Arc<String>> {
        self.problem.load_full()
    }

    pub(super) async fn endpoint(&self, agent: &Agent) -> Result<Arc<Endpoint>> {
        match self.endpoint.load_full() {
            Some(endpoint) => Ok(endpoint),
            None => self.refresh(agent).await,
        }
    }

    pub async fn refresh(&self, agent: &Agent) -> Result<Arc<Endpoint>> {
        let found = tokio::time::timeout(Duration::from_secs(10), discover(agent)).await;
        let found = found.unwrap_or_else(|_| Err(bad_response("the agent's card took over 10 s"))).map(Arc::new);
        self.problem.store(found.as_ref().err().map(|failure| Arc::new(failure.error.clone())));
        found.inspect(|endpoint| self.endpoint.store(Some(Arc::clone(endpoint))))
    }
}

async fn discover(agent: &Agent) -> Result<Endpoint> {
    let fetch = async |path: &str| {
        let text = agent.http.request(Method::GET, path, HeaderMap::new(), Default::default()).await?.text().await?;
        let card: Json =
            serde_json::from_str(&text).map_err(|error| bad_response(format_args!("{path} is not JSON: {error}")))?;
        endpoint_in(card, agent.settings.path.clone())
    };
    // A server with several agents has each one's card under that agent's path.
    let own = agent.settings.path.as_deref().map(|path| path.trim_end_matches('/')).filter(|path| !path.is_empty());
    if let Some(own) = own
        && let Ok(endpoint) = fetch(&format!("{own}{CARD_PATH}")).await
    {
        return Ok(endpoint);
    }
    fetch(CARD_PATH).await
}

fn endpoint_in(json: Json, path: Option<String>) -> Result<Endpoint> {
    let card: Card =
        json.parse().map_err(|error| bad_response(format_args!("the agent's card cannot be read: {error}")))?;
    let legacy =
        card.url.map(|url| Interface { url, protocol_binding: card.preferred_transport, ..Interface::default() });
    let is_v03 =
        |interface: &Interface| !interface.protocol_version.as_ref().is_some_and(|version| version.starts_with('1'));
    let interfaces = card.supported_interfaces.into_iter().chain(legacy).chain(card.additional_interfaces);
    let json_rpc = interfaces
        .filter(|each| each.protocol_binding.as_ref().is_none_or(|binding| binding.eq_ignore_ascii_case("JSONRPC")));
    let interface =
        json_rpc.min_by_key(is_v03).ok_or_else(|| bad_response("the agent's card lists no JSON-RPC interface"))?;
    // Only the path counts: whatever host the card names, the agent is on localhost.
    let in_card =
        || Some(interface.url.parse::<http::Uri>().ok()?.path().to_owned()).filter(|path| path.starts_with('/'));
    let path = path.or_else(in_card).unwrap_or_else(|| "/".into());
    Ok(Endpoint {
        path,
        v03: is_v03(&interface),
        streaming: card.capabilities.streaming == Some(true),
        tenant: interface.tenant,
        card: json,
    })
}
