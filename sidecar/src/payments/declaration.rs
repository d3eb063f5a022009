//! What a paid agent's card declares.

use std::fmt;

use a2a_spec::{Accept, Address, Extension, Flow, Payments, Scheme, atomic_units, decimal_price};
use serde::Serialize;
use serde_json::{Value, json};

/// The x402 extension, v0.2 and v0.1. Either activates it.
pub const EXTENSION_URIS: [&str; 2] = [
    "https://github.com/google-agentic-commerce/a2a-x402/blob/main/spec/v0.2",
    "https://github.com/google-a2a/a2a-x402/v0.1",
];
const AP2_URI: &str = "https://github.com/google-agentic-commerce/ap2/v1";
const REGISTRY_URI: &str = "https://a2a-registry.org/extensions/registry/v1";

/// One way to pay, with the price of a task.
#[derive(Serialize)]
struct ListedPrice {
    scheme: Scheme,
    /// In whole tokens.
    price: String,
    token: String,
    network: String,
    caip2: String,
    asset: Address,
    /// In the token's smallest units.
    amount: String,
}

impl fmt::Display for ListedPrice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = if self.scheme == Scheme::Upto { "up to " } else { "" };
        write!(f, "{bound}{} {} on {}", self.price, self.token, self.network)
    }
}

/// `None` where the agent quotes its prices.
fn listed_price(settings: &Payments, accept: &Accept) -> Option<ListedPrice> {
    let (rail, price) = (accept.rail()?, accept.price.as_ref().filter(|_| settings.quote_path.is_none())?);
    let amount = atomic_units(price, rail.decimals).ok()?;
    Some(ListedPrice {
        scheme: rail.scheme(),
        price: decimal_price(amount, rail.decimals),
        caip2: rail.caip2(),
        token: rail.symbol,
        network: rail.network,
        asset: rail.asset,
        amount: amount.to_string(),
    })
}

pub fn card_extensions(settings: &Payments) -> Vec<Extension> {
    let [current, earlier] = EXTENSION_URIS;
    let everyone_pays = settings.free_for.is_empty() && settings.quote_path.is_none();
    let embedded = settings.flow == Flow::Embedded;
    let rails = settings.accepts.iter().filter_map(Accept::rail).map(|rail| {
        json!({
            "network": rail.network,
            "token": rail.symbol,
            "type": if rail.symbol == "USDC" { "stablecoin" } else { "crypto" },
            "scheme": rail.scheme(),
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
    let prices: Vec<_> = settings.accepts.iter().filter_map(|accept| listed_price(settings, accept)).collect();
    let description = match prices.iter().map(ListedPrice::to_string).collect::<Vec<_>>().join(", or ") {
        none if none.is_empty() => "Tasks are paid for with x402. Each is priced when it is sent.".to_owned(),
        prices => format!("Tasks are paid for with x402. Each costs {prices}."),
    };
    let params = if prices.is_empty() { Value::Null } else { json!({"prices": prices}) };
    let mut extensions = vec![
        declare(current, &description, everyone_pays, params),
        declare(earlier, "Activates x402 as well as its later version does.", false, Value::Null),
        declare(REGISTRY_URI, "How this agent is paid.", false, json!({"payment": payment})),
    ];
    let ap2 = || declare(AP2_URI, "Offers and payments travel in AP2 mandates.", false, json!({"roles": ["merchant"]}));
    extensions.extend(embedded.then(ap2));
    extensions
}
