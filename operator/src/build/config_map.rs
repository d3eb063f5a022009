use a2a_spec::{A2AAgentSpec, API_VERSION, Agent, Expose, KIND, Manifest, Storage};
use serde_json::json;

use super::{Child, Kind};

pub const FILE: &str = "a2aagent.json";

pub fn build(manifest: &Manifest, config: &str) -> Child {
    Child::new(Kind::ConfigMap, manifest, json!({"data": {FILE: config}}))
}

/// The manifest without what the sidecar ignores, so that scaling or resizing the claim restarts no Pod.
pub fn sidecar_manifest(manifest: &Manifest) -> String {
    let spec = manifest.spec.clone();
    let agent = Agent {
        image_pull_policy: None,
        command: Vec::new(),
        args: Vec::new(),
        env: Vec::new(),
        env_from: Vec::new(),
        resources: None,
        volume_mounts: Vec::new(),
        ..spec.agent
    };
    let spec = A2AAgentSpec {
        replicas: 1,
        agent,
        sidecar: Default::default(),
        pod_template: None,
        network_policy: Default::default(),
        expose: spec.expose.map(|expose| Expose { annotations: Default::default(), proxy_pods: None, ..expose }),
        registry: None,
        storage: Storage { sqlite: None, leave_behind: None, ..spec.storage },
        ..spec
    };
    let metadata = json!({"name": manifest.name, "namespace": manifest.namespace});
    format!("{:#}", json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": spec}))
}
