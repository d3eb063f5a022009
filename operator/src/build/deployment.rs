use a2a_spec::Manifest;
use serde_json::{Value, json};

use super::child::{Child, Kind, pod_selector};

pub fn build(manifest: &Manifest, template: Value) -> Child {
    let strategy = match manifest.spec.storage.postgres {
        Some(_) => json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": 0}}),
        None => json!({"type": "Recreate"}),
    };
    let spec = json!({
        "replicas": manifest.spec.replicas,
        "revisionHistoryLimit": 3,
        "selector": {"matchLabels": pod_selector(manifest)},
        "strategy": strategy,
        "template": template,
    });
    Child::new(Kind::Deployment, manifest, json!({"spec": spec}))
}
