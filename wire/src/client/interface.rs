//! Finds an agent's JSON-RPC interface in its card.

use serde::Deserialize;

use crate::{Json, lenient};

/// Where agents had their cards before A2A 0.3.
pub const OLD_CARD_PATH: &str = "/.well-known/agent.json";

/// In the order of preference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    #[default]
    V1,
    V03,
}

/// Where and how to call an agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Interface {
    /// As the card gives it, which may be relative or empty.
    pub url: String,
    pub version: Version,
    pub tenant: Option<String>,
    pub streaming: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CardError {
    #[error("the agent's card cannot be read: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("the agent's card lists no JSON-RPC interface")]
    NoJsonRpc,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Card {
    #[serde(deserialize_with = "lenient::list")]
    supported_interfaces: Vec<Listed>,
    #[serde(deserialize_with = "lenient::or_default")]
    capabilities: Capabilities,
    // The rest is how 0.3 lists its interfaces.
    url: Option<String>,
    preferred_transport: Option<String>,
    #[serde(deserialize_with = "lenient::list")]
    additional_interfaces: Vec<Listed>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Listed {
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

impl Listed {
    fn is_json_rpc(&self) -> bool {
        self.protocol_binding.as_ref().is_none_or(|binding| binding.eq_ignore_ascii_case("JSONRPC"))
    }

    fn version(&self) -> Version {
        let is_v1 = self.protocol_version.as_ref().is_some_and(|version| version.starts_with('1'));
        if is_v1 { Version::V1 } else { Version::V03 }
    }
}

impl Interface {
    /// The card's first JSON-RPC interface of the newest version that it offers.
    pub fn in_card(card: &Json) -> Result<Self, CardError> {
        let card: Card = card.parse()?;
        let main_v03 =
            card.url.map(|url| Listed { url, protocol_binding: card.preferred_transport, ..Listed::default() });
        let listed = card.supported_interfaces.into_iter().chain(main_v03).chain(card.additional_interfaces);
        let chosen = listed.filter(Listed::is_json_rpc).min_by_key(Listed::version).ok_or(CardError::NoJsonRpc)?;
        Ok(Self {
            version: chosen.version(),
            url: chosen.url,
            tenant: chosen.tenant,
            streaming: card.capabilities.streaming == Some(true),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_newest_json_rpc_interface_is_chosen() {
        let card = json!({"url": "/old", "supportedInterfaces": [
            {"url": "/grpc", "protocolBinding": "GRPC", "protocolVersion": "1.0"},
            {"url": "/v03", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"},
            {"url": "/v1", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "blue"},
        ]});
        let found = Interface::in_card(&Json::of(&card)).unwrap();
        assert_eq!((&*found.url, found.version, found.tenant.as_deref()), ("/v1", Version::V1, Some("blue")));
    }

    #[test]
    fn a_card_of_0_3_may_list_json_rpc_second() {
        let mut card = json!({"url": "/grpc", "preferredTransport": "GRPC"});
        assert!(matches!(Interface::in_card(&Json::of(&card)), Err(CardError::NoJsonRpc)));
        card.as_object_mut()
            .unwrap()
            .insert("additionalInterfaces".into(), json!([{"url": "/rpc", "transport": "JSONRPC"}]));
        let found = Interface::in_card(&Json::of(&card)).unwrap();
        assert_eq!((&*found.url, found.version), ("/rpc", Version::V03));
    }
}
