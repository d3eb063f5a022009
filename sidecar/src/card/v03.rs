//! Makes a card readable for 0.3 clients. It stays a valid 1.0 card, since many 1.0 readers name no version.

use serde_json::{Map, Value, json};

use super::fields::set;

const SCHEME_TYPES: [(&str, &str); 5] = [
    ("apiKeySecurityScheme", "apiKey"),
    ("httpAuthSecurityScheme", "http"),
    ("oauth2SecurityScheme", "oauth2"),
    ("openIdConnectSecurityScheme", "openIdConnect"),
    ("mtlsSecurityScheme", "mutualTLS"),
];

/// `preferredTransport` is left out: JSON-RPC is its default, and registries refuse cards that have it.
pub fn add_fields(card: &mut Value, url: &str) {
    let extended = card.pointer("/capabilities/extendedAgentCard").cloned();
    let requirements = card.get("securityRequirements").and_then(Value::as_array);
    let security = requirements.into_iter().flatten().map(requirement).collect();
    set(card, "url", url.into());
    set(card, "protocolVersion", "0.3.0".into());
    set(card, "supportsAuthenticatedExtendedCard", extended.into());
    set(card, "security", security);
    if let Some(schemes) = card.get_mut("securitySchemes").and_then(Value::as_object_mut) {
        schemes.values_mut().filter_map(Value::as_object_mut).for_each(add_flat_fields);
    }
}

fn requirement(requirement: &Value) -> Value {
    let schemes = requirement.get("schemes").and_then(Value::as_object).into_iter().flatten();
    schemes.map(|(name, scopes)| (name, scopes.get("list").cloned().unwrap_or_else(|| json!([])))).collect()
}

fn add_flat_fields(scheme: &mut Map<String, Value>) {
    for (wrapper, kind) in SCHEME_TYPES {
        if let Some(Value::Object(fields)) = scheme.get(wrapper).cloned() {
            let renamed = |name: String| if name == "location" { "in".into() } else { name };
            scheme.extend(fields.into_iter().map(|(name, value)| (renamed(name), value)));
            scheme.insert("type".into(), kind.into());
        }
    }
}
