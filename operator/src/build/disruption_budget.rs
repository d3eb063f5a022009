use a2a_spec::Manifest;
use serde_json::json;

use super::child::{Child, Kind, pod_selector};

/// A single replica gets none: its budget would either block node drains or protect nothing.
pub fn build(manifest: &Manifest) -> Option<Child> {
    let spec = json!({
        "selector": {"matchLabels": pod_selector(manifest)},
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    });
    (manifest.spec.replicas > 1).then(|| Child::new(Kind::DisruptionBudget, manifest, json!({"spec": spec})))
}
