//! The Ingress or HTTPRoute of `expose`. It points at the Service, so the admin port is never exposed.

use a2a_spec::{
    CARD_PATH, Expose, GRPC_PATH, GatewayRoute, IngressRoute, JWKS_PATH, Manifest, OAUTH_METADATA_PATH, OLD_CARD_PATH,
};
use serde_json::{Value, json};

use super::child::{Child, Kind};
use super::service;
use crate::resource::names::base_name;

/// A public path, and the Service's port that serves it.
struct Path<'a> {
    value: &'a str,
    exact: bool,
    port: u16,
}

pub fn build(manifest: &Manifest) -> Option<Child> {
    let expose = manifest.spec.expose.as_ref()?;
    let (kind, spec) = match &expose.gateway {
        Some(gateway) => (Kind::HttpRoute, http_route(manifest, expose, gateway)),
        None => (Kind::Ingress, ingress(manifest, expose, expose.ingress.as_ref()?)),
    };
    Some(Child::new(kind, manifest, json!({"metadata": {"annotations": expose.annotations}, "spec": spec})))
}

/// Only what the sidecar serves, so that the rest of the host stays free for others.
fn paths(manifest: &Manifest) -> Vec<Path<'_>> {
    let (spec, port) = (&manifest.spec, service::port(manifest));
    let route = Some(spec.route.trim_end_matches('/')).filter(|route| !route.is_empty()).unwrap_or("/");
    let mut paths = vec![
        Path { value: CARD_PATH, exact: true, port },
        Path { value: OAUTH_METADATA_PATH, exact: false, port },
        Path { value: route, exact: false, port },
    ];
    if spec.card.signing.is_some() {
        paths.push(Path { value: JWKS_PATH, exact: true, port });
    }
    if spec.protocols.grpc {
        let port = service::h2c_port(manifest).unwrap_or(port);
        paths.push(Path { value: GRPC_PATH.trim_end_matches('/'), exact: false, port });
    }
    if spec.protocols.v03 {
        paths.push(Path { value: OLD_CARD_PATH, exact: true, port });
    }
    paths
}

fn ingress(manifest: &Manifest, expose: &Expose, ingress: &IngressRoute) -> Value {
    let path = |path: &Path| {
        json!({
            "path": path.value,
            "pathType": if path.exact { "Exact" } else { "Prefix" },
            "backend": {"service": {"name": base_name(&manifest.name), "port": {"number": path.port}}},
        })
    };
    json!({
        "ingressClassName": ingress.class_name,
        "tls": ingress.tls_secret_name.as_ref().map(|name| json!([{"hosts": [expose.host], "secretName": name}])),
        "rules": [{"host": expose.host, "http": {"paths": paths(manifest).iter().map(path).collect::<Value>()}}],
    })
}

fn http_route(manifest: &Manifest, expose: &Expose, gateway: &GatewayRoute) -> Value {
    let rule = |path: &Path| {
        json!({
            "matches": [{"path": {"type": if path.exact { "Exact" } else { "PathPrefix" }, "value": path.value}}],
            "backendRefs": [{"name": base_name(&manifest.name), "port": path.port}],
            "timeouts": gateway.disable_timeout.then(|| json!({"request": "0s"})),
        })
    };
    json!({
        "parentRefs": [{"name": gateway.name, "namespace": gateway.namespace, "sectionName": gateway.section_name}],
        "hostnames": [expose.host],
        "rules": paths(manifest).iter().map(rule).collect::<Value>(),
    })
}
