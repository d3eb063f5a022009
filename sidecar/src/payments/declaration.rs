//! What a paid agent's card declares.

use a2a_spec::{Extension, Flow, Payments};
use serde_json::{Value, json};

/// The x402 extension, v0.2 and v0.1. Either activates it.
pub const EXTENSION_URIS: [&str; 2] = [
    "https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2",
    "https://github.com/google-a2a/a2a-x402/v0.1",
];
const AP2_URI: &str = "https://github.com/google-agentic-commerce/ap2/v1";
const REGISTRY_URI: &str = "https://a2a-registry.org/extensions/registry/v1";

pub fn card_extensions(settings: &Payments) -> Vec<Extension> {
    let [current, earlier] = EXTENSION_URIS;
    let everyone_pays = settings.free_for.is_empty() && settings.quote_path.is_none();
    let embedded = settings.flow == Flow::Embedded;
    let rails = settings.accepts.iter().filter_map(a2a_spec::Accept::rail).map(|rail| {
        json!({
            "network": rail.network,
            "token": rail.symbol,
            "type": if rail.symbol == "USDC" { "stablecoin" } else { "crypto" },
            "scheme": "exact",
            "protocol": "x402",
            "caip2": rail.caip2(),
            "contractAddress": rail.asset,
        })
    });
    let protocols = if embedded { json!(["x402", "ap2"]) } else { json!(["x402"]) };
    let payment = json!({"protocols": protocols, "direction": "inbound", "rails": rails.collect::<Vec<_>>()});
    let declare = |uri: &str, description: &str, required, params: Value| Extension {
        uri: uri.into(),
        description: Some(description.into()),
        required,
        params: params.as_object().cloned(),
    };
    let mut extensions = vec![
        declare(current, "Tasks are paid for with x402.", everyone_pays, Value::Null),
        declare(earlier, "Activates x402 as well as its later version does.", false, Value::Null),
        declare(REGISTRY_URI, "How this agent is paid.", false, json!({"payment": payment})),
    ];
    let ap2 = || declare(AP2_URI, "Offers and payments travel in AP2 mandates.", false, json!({"roles": ["merchant"]}));
    extensions.extend(embedded.then(ap2));
    extensions
}
