use a2a_spec::Manifest;
use serde_json::json;

use super::child::{Child, Kind};

pub fn build(manifest: &Manifest) -> Option<Child> {
    let storage = &manifest.spec.storage;
    let sqlite = storage.sqlite.clone().unwrap_or_default();
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": sqlite.storage_class_name,
        "resources": {"requests": {"storage": sqlite.size}},
    });
    storage.postgres.is_none().then(|| Child::new(Kind::Claim, manifest, json!({"spec": spec})))
}
