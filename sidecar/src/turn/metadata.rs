//! Metadata passes between caller and agent, except for the keys that only the sidecar may write.

use std::collections::BTreeMap;

use a2a_wire::{Artifact, Json, Message, Part};

const RESERVED_PREFIXES: [&str; 2] = ["a2a-operator.dev/", "x402."];

fn is_reserved(key: &str) -> bool {
    RESERVED_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// The members that may pass. What is not an object has none.
pub fn members(metadata: Option<&Json>) -> BTreeMap<String, Json> {
    let mut members: BTreeMap<String, Json> = metadata.and_then(|json| json.parse().ok()).unwrap_or_default();
    members.retain(|key, _| !is_reserved(key));
    members
}

/// `None` if nothing is left.
pub fn without_reserved(metadata: Option<&Json>) -> Option<Json> {
    Some(members(metadata)).filter(|members| !members.is_empty()).map(|members| Json::of(&members))
}

pub fn strip_message(message: &mut Message) {
    strip(&mut message.metadata, &mut message.parts);
}

pub fn strip_artifact(artifact: &mut Artifact) {
    strip(&mut artifact.metadata, &mut artifact.parts);
}

fn strip(own: &mut Option<Json>, parts: &mut [Part]) {
    for metadata in parts.iter_mut().map(|part| &mut part.metadata).chain([own]) {
        *metadata = without_reserved(metadata.as_ref());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaped_key_is_still_reserved_and_numbers_stay_exact() {
        let json = r#"{"x402\u002epayment.status": 1, "a2a-operator.dev\/turn": 2, "price": 1.10}"#;
        let left = without_reserved(Some(&serde_json::from_str(json).unwrap()));
        assert_eq!(left.unwrap().text(), r#"{"price":1.10}"#);
    }
}
