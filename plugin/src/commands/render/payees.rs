//! Finds the agents, among those given, that the operator would make refuse paid work.

use std::collections::BTreeMap;

use a2a_operator::payee::{Contender, Payee, StoreId, Terms, decide};
use a2a_spec::Manifest;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::http::Fields;

pub struct Given {
    /// The start of each line about it: its file and its name.
    pub label: String,
    pub manifest: Manifest,
    /// Its `metadata.creationTimestamp`, if it comes from a cluster.
    pub created: Value,
}

/// One line for each such agent. `namespace` is that of a Secret that names none.
pub fn clashes(agents: &[Given], secrets: &[Value], namespace: &str) -> Vec<String> {
    let mut paid = BTreeMap::new();
    for agent in agents.iter().filter(|agent| agent.manifest.spec.payments.is_some()) {
        let (manifest, url) = (&agent.manifest, database_url(&agent.manifest, secrets, namespace));
        let contender = Contender {
            name: format!("{}/{}", manifest.namespace, manifest.name),
            created: agent.created.as_str().and_then(|time| time.parse().ok()),
            wanted: Some(Payee { store: StoreId::of(manifest, url.as_deref()), terms: Terms::of(manifest) }),
            ..Contender::default()
        };
        // As with `kubectl apply`, the last manifest of an agent counts.
        paid.insert(contender.name.clone(), (agent, contender));
    }
    let on_postgres = |agent: &Given| agent.manifest.spec.storage.postgres.is_some();
    let lines = paid.values().filter_map(|(agent, contender)| {
        let others: Vec<_> =
            paid.values().map(|(_, other)| other).filter(|other| other.name != contender.name).collect();
        let clash = decide(contender, &others, true)?.clash?;
        let hint = match on_postgres(agent) && on_postgres(paid.get(&clash.other)?.0) {
            true => ". If their Secrets name one database, give render those Secrets too",
            false => "",
        };
        Some(format!("{}{clash}{hint}", agent.label))
    });
    lines.collect()
}

fn database_url(manifest: &Manifest, secrets: &[Value], namespace: &str) -> Option<Vec<u8>> {
    let wanted = &manifest.spec.storage.postgres.as_ref()?.url_secret_ref;
    let secret = secrets.iter().rfind(|secret| {
        secret.at("/metadata/namespace").as_str().unwrap_or(namespace) == manifest.namespace
            && secret.text("/metadata/name") == wanted.name
    })?;
    let value = |field: &str| secret.get(field)?.get(&wanted.key)?.as_str();
    value("stringData").map(Vec::from).or_else(|| BASE64_STANDARD.decode(value("data")?).ok())
}
