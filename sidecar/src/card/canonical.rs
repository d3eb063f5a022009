//! The bytes that a card's signatures cover.

use serde_json::{Map, Value};

use a2a_wire::protobuf;

/// The card's canonical forms: that of the official SDKs, then that of the specification if it differs.
///
/// The specification drops only fields at their default value. The SDKs go on to drop everything that is empty,
/// which takes in a security requirement with no scopes.
pub fn payloads(card: &Value) -> Vec<String> {
    let Some(card) = without_defaults(card) else { return Vec::new() };
    let mut forms = vec![rfc_8785(&without_empties(&card).unwrap_or_default()), rfc_8785(&card)];
    forms.dedup();
    forms
}

/// Verifiers read the card into its protobuf type, which loses defaults and unknown fields.
fn without_defaults(card: &Value) -> Option<Value> {
    let mut binary = Vec::new();
    protobuf::from_json(&protobuf::schema::AGENT_CARD, &a2a_wire::to_vec(card), &mut binary).ok()?;
    serde_json::from_str(&protobuf::to_json(&protobuf::schema::AGENT_CARD, &binary, usize::MAX).ok()?).ok()
}

fn without_empties(value: &Value) -> Option<Value> {
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) => {
            let items: Vec<_> = items.iter().filter_map(without_empties).collect();
            (!items.is_empty()).then_some(items.into())
        }
        Value::Object(fields) => {
            let kept = fields.iter().filter_map(|(name, value)| Some((name.clone(), without_empties(value)?)));
            Some(kept.collect::<Map<_, _>>()).filter(|fields| !fields.is_empty()).map(Value::Object)
        }
        other => Some(other.clone()),
    }
}

fn rfc_8785(value: &Value) -> String {
    match value {
        Value::Number(number) => ryu_js::Buffer::new().format(number.as_f64().unwrap_or_default()).into(),
        Value::Array(items) => format!("[{}]", items.iter().map(rfc_8785).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            let members =
                fields.iter().map(|(name, value)| format!("{}:{}", Value::from(name.as_str()), rfc_8785(value)));
            format!("{{{}}}", members.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}
