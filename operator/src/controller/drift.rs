//! Tells whether anyone has changed what the operator applied, without a request to the API server.
//!
//! Whoever changes or removes a field takes it out of the operator's entry in `managedFields`. So a child is
//! as applied while that entry still lists every field. Unlike comparing values, this is not fooled by
//! defaults, by `0.5` becoming `500m`, or by what other controllers add.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Map, Value};

use crate::resource::names::MANAGER;

/// The operator's `fieldsV1`, as text to keep it small.
#[derive(PartialEq)]
pub struct OwnedFields(Box<str>);

impl OwnedFields {
    pub fn of(metadata: &ObjectMeta) -> Self {
        let mut entries = metadata.managed_fields.iter().flatten();
        let ours = entries.find(|e| e.manager.as_deref() == Some(MANAGER) && e.operation.as_deref() == Some("Apply"));
        Self(
            ours.and_then(|entry| entry.fields_v1.as_ref())
                .map(|fields| fields.0.to_string())
                .unwrap_or_default()
                .into(),
        )
    }

    pub fn cover(&self, desired: &Value) -> bool {
        let mut desired = desired.clone();
        // These identify the object, and have no manager.
        for (parent, field) in [("", "apiVersion"), ("", "kind"), ("/metadata", "name"), ("/metadata", "namespace")] {
            desired.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
        }
        serde_json::from_str(&self.0).is_ok_and(|owned| covers(&owned, &desired))
    }
}

fn covers(owned: &Value, desired: &Value) -> bool {
    let Some(owned) = owned.as_object().filter(|owned| !owned.is_empty()) else {
        // A scalar, or a list or map that is owned as a whole.
        return true;
    };
    match desired {
        Value::Object(fields) => fields.iter().all(|(name, value)| match owned.get(&format!("f:{name}")) {
            Some(owned) => covers(owned, value),
            None => value.as_array().is_some_and(Vec::is_empty),
        }),
        Value::Array(items) => {
            let keyed = owned
                .iter()
                .filter_map(|(key, owned)| Some((serde_json::from_str(key.strip_prefix("k:")?).ok()?, owned)));
            let keyed: Vec<(Map<String, Value>, _)> = keyed.collect();
            let in_set = |item: &Value| owned.contains_key(&format!("v:{item}"));
            items
                .iter()
                .all(|item| in_set(item) || keyed.iter().any(|(key, owned)| has_key(item, key) && covers(owned, item)))
        }
        _ => true,
    }
}

/// A key may hold a default, such as a port's protocol, that the item leaves out.
fn has_key(item: &Value, key: &Map<String, Value>) -> bool {
    key.iter().all(|(name, value)| item.get(name).is_none_or(|own| own == value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_taken_by_someone_else_is_drift() {
        let desired = json!({
            "kind": "Service",
            "spec": {"selector": {"a": "b"}, "ports": [{"port": 80, "name": "http"}], "externalIPs": []},
        });
        let cover = |spec: Value| OwnedFields(json!({"f:spec": spec}).to_string().into()).cover(&desired);
        let ports = |port: u16, fields: Value| json!({format!(r#"k:{{"port":{port},"protocol":"TCP"}}"#): fields});
        let whole = json!({".": {}, "f:port": {}, "f:name": {}});
        assert!(cover(json!({"f:selector": {}, "f:ports": ports(80, whole.clone())})));
        assert!(!cover(json!({"f:ports": ports(80, whole.clone())})));
        assert!(!cover(json!({"f:selector": {}, "f:ports": ports(81, whole)})));
        assert!(!cover(json!({"f:selector": {}, "f:ports": ports(80, json!({".": {}, "f:port": {}}))})));
        assert!(
            covers(&json!({r#"v:"a/b""#: {}}), &json!(["a/b"])) && !covers(&json!({r#"v:"a/b""#: {}}), &json!(["c"]))
        );
        assert!(!OwnedFields::of(&ObjectMeta::default()).cover(&desired));
    }
}
