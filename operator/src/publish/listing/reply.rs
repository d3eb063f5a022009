//! Reads the registry's replies. Their shapes are not documented, so any envelope will do. Pure.

use serde_json::Value;

use crate::publish::finding::{Finding, Reason};

const MAX_QUOTE_CHARS: usize = 200;
const UNVERIFIED_LEVELS: [&str; 2] = ["unclaimed", "unverified"];

/// A listing in the registry.
#[derive(Debug)]
pub struct Entry {
    pub id: Option<String>,
    pub verified: Finding,
}

fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names.iter().find_map(|name| object.get(name).filter(|value| !value.is_null()))
}

fn quote(text: &str) -> String {
    text.chars().take(MAX_QUOTE_CHARS).collect()
}

fn id(object: &Value) -> Option<String> {
    let id = field(object, &["id", "agentId", "agent_id", "packageName", "package_name"])?;
    let id = id.as_str().map(str::to_owned).or_else(|| id.as_u64().map(|number| number.to_string()))?;
    Some(id).filter(|id| (1..=MAX_QUOTE_CHARS).contains(&id.len()) && !id.contains(char::is_control))
}

pub fn submitted_id(reply: &Value) -> Option<String> {
    field(reply, &["agent", "data", "result"]).and_then(submitted_id).or_else(|| id(reply))
}

pub fn is_refusal(reply: &Value) -> bool {
    field(reply, &["success", "ok"]).and_then(Value::as_bool).map_or(field(reply, &["error"]).is_some(), |ok| !ok)
}

pub fn complaint(reply: &Value) -> Option<String> {
    let said = field(reply, &["error", "message", "detail"])?;
    said.as_str().map(quote).or_else(|| complaint(said))
}

pub fn has_list(reply: &Value) -> bool {
    reply.is_array() || reply.as_object().is_some_and(|fields| fields.values().any(has_list))
}

/// The shape of a reply, without its values, which may differ each time.
pub fn describe(reply: &Value) -> String {
    match reply {
        Value::Null => "nothing".into(),
        Value::Object(fields) => {
            format!("JSON with the fields [{}]", quote(&fields.keys().cloned().collect::<Vec<_>>().join(", ")))
        }
        _ => "JSON that is no object".into(),
    }
}

/// The listing of `card_url`, wherever it is in the reply.
pub fn entry(reply: &Value, card_url: &str) -> Option<Entry> {
    if let Some(url) = field(reply, &["manifestUrl", "manifest_url"]) {
        // What lies within another agent's listing is that agent's to write.
        return (url == card_url).then(|| Entry { id: id(reply), verified: verification(reply) });
    }
    match reply {
        Value::Array(items) => items.iter().find_map(|item| entry(item, card_url)),
        Value::Object(fields) => fields.values().find_map(|value| entry(value, card_url)),
        _ => None,
    }
}

fn verification(listing: &Value) -> Finding {
    let level = field(listing, &["verification_level", "verificationLevel"]).and_then(Value::as_str).map(quote);
    let flag = field(listing, &["isVerified", "is_verified", "verified"]);
    let flag = flag.and_then(|flag| flag.as_bool().or_else(|| flag.as_u64().map(|number| number != 0)));
    let by_level = level.as_deref().and_then(|level| match level {
        "verified" | "domain_verified" | "github_verified" | "ans_verified" => Some(true),
        other => UNVERIFIED_LEVELS.contains(&other).then_some(false),
    });
    let at_level = level.map(|level| format!(" (level: {level})")).unwrap_or_default();
    match flag.or(by_level) {
        Some(true) => {
            Finding::yes(Reason::RegistryVerified, format!("the registry shows the listing as verified{at_level}"))
        }
        Some(false) => Finding::no(
            Reason::AwaitingVerification,
            format!("not verified{at_level}; once RecordPublished is true, click Verify in the registry's console"),
        ),
        None => Finding::unknown(
            Reason::ReplyNotUnderstood,
            format!("the listing does not say whether it is verified{at_level}; it is {}", describe(listing)),
        ),
    }
}
