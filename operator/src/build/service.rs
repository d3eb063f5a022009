use a2a_spec::Manifest;
use serde_json::json;

use super::{Child, Kind, pod_selector};
use crate::names::base_name;

pub fn build(manifest: &Manifest) -> Child {
    let (scheme, port) = scheme_and_port(manifest);
    let port = json!({"name": scheme, "port": port, "targetPort": "a2a", "appProtocol": scheme});
    Child::new(Kind::Service, manifest, json!({"spec": {"selector": pod_selector(manifest), "ports": [port]}}))
}

/// The agent's origin inside the cluster.
pub fn url(manifest: &Manifest) -> String {
    format!("{}://{}.{}.svc", scheme_and_port(manifest).0, base_name(&manifest.name), manifest.namespace)
}

fn scheme_and_port(manifest: &Manifest) -> (&'static str, u16) {
    if manifest.spec.tls.is_some() { ("https", 443) } else { ("http", 80) }
}
