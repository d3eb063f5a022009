//! The Agent Card: the manifest's fields, else the agent's own, else what the `A2AAgent` implies.

use std::sync::Arc;
use std::time::SystemTime;

use a2a_spec::{Manifest, Provider, Skill};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::turn::Agent;
use crate::wire::{self, Json};

pub struct Card {
    manifest: Arc<Manifest>,
    agent: Arc<Agent>,
    built: Mutex<Arc<Built>>,
}

/// The card without the addresses, which differ by caller.
pub struct Built {
    /// The agent's own card, as it was when this was made.
    source: Option<Json>,
    fields: Value,
    pub digest: String,
    pub modified: SystemTime,
}

impl Card {
    pub fn new(manifest: Arc<Manifest>, agent: Arc<Agent>) -> Self {
        let built = Mutex::new(build(&manifest, None));
        Self { manifest, agent, built }
    }

    pub fn current(&self) -> Arc<Built> {
        let (source, mut built) = (self.agent.card(), self.built.lock());
        if built.source != source {
            *built = build(&self.manifest, source);
        }
        Arc::clone(&built)
    }

    /// The card for a caller who reaches the agent at `origin`.
    pub fn at(&self, built: &Built, origin: &str) -> Value {
        let mut card = built.fields.clone();
        let url = format!("{origin}{}", self.manifest.spec.route);
        set(
            &mut card,
            "supportedInterfaces",
            json!([{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}]),
        );
        card
    }
}

/// Leaves out what is null or empty, as the protocol's own encoding does.
fn set(card: &mut Value, key: &str, value: Value) {
    let empty = value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|fields| fields.is_empty());
    if let Some(card) = card.as_object_mut().filter(|_| !empty) {
        card.insert(key.into(), value);
    }
}

fn own<T: DeserializeOwned>(source: Option<&Json>, key: &str) -> Option<T> {
    source?.get(key).filter(|value| !matches!(value.text(), "\"\"" | "[]"))?.parse().ok()
}

fn build(manifest: &Manifest, source: Option<Json>) -> Arc<Built> {
    let (spec, given, theirs) = (&manifest.spec, &manifest.spec.card, source.as_ref());
    let text = |given: &Option<String>, key| given.clone().or_else(|| own(theirs, key));
    let name = text(&given.name, "name").unwrap_or_else(|| manifest.name.clone());
    let description = text(&given.description, "description").unwrap_or_else(|| format!("The {name} agent."));
    let general = || {
        vec![Skill { id: "default".into(), name: name.clone(), description: description.clone(), ..Skill::default() }]
    };
    let mut skills = Some(given.skills.clone())
        .filter(|skills| !skills.is_empty())
        .or_else(|| own(theirs, "skills"))
        .unwrap_or_else(general);
    skills.iter_mut().filter(|skill| skill.tags.is_empty()).for_each(|skill| skill.tags.push(skill.id.clone()));
    let files = spec.upload_policy.allowed_media_types.iter().filter(|_| spec.upload_policy.max_bytes > 0);
    let inputs = ["text/plain", "application/json"]
        .into_iter()
        .chain(files.map(String::as_str).filter(|kind| !["text/plain", "application/json"].contains(kind)));

    let mut fields = json!({
        "name": name,
        "description": description,
        "version": text(&given.version, "version").unwrap_or_else(|| spec.agent.image_tag().unwrap_or("latest").into()),
        "capabilities": {"streaming": true, "pushNotifications": false, "extendedAgentCard": false},
        "defaultInputModes": own::<Vec<String>>(theirs, "defaultInputModes").unwrap_or_else(|| inputs.map(String::from).collect()),
        "defaultOutputModes": own::<Vec<String>>(theirs, "defaultOutputModes").map_or(json!(["text/markdown", "application/json"]), Value::from),
        "skills": skills,
    });
    let (schemes, requirements) = crate::auth::security(spec);
    set(&mut fields, "securitySchemes", schemes.into());
    set(&mut fields, "securityRequirements", requirements.into());
    set(&mut fields, "provider", json!(given.provider.clone().or_else(|| own::<Provider>(theirs, "provider"))));
    set(&mut fields, "documentationUrl", json!(text(&given.documentation_url, "documentationUrl")));
    set(&mut fields, "iconUrl", json!(text(&given.icon_url, "iconUrl")));
    let digest = crate::ids::digest([wire::to_vec(&fields), spec.route.clone().into_bytes()]);
    Arc::new(Built { source, fields, digest, modified: SystemTime::now() })
}
