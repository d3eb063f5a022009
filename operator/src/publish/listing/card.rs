//! The agent's card, as the registry will see it.

use anyhow::ensure;
use reqwest::header::CACHE_CONTROL;
use serde_json::{Map, Value};

use crate::publish::http::read_body;
use crate::publish::policy::Target;
use crate::resource::names::short_digest;
use crate::resource::{Finding, Reason};

#[derive(Clone, Debug)]
pub struct Card {
    pub name: String,
    pub digest: String,
}

/// An error never quotes the reply: that could show the agent's owner a server that only the operator can reach.
pub async fn fetch(http: &reqwest::Client, target: &Target) -> Result<Card, Finding> {
    let url = &target.card;
    let body = async {
        let response = http.get(url.clone()).header(CACHE_CONTROL, "no-cache").send().await?;
        ensure!(response.status().is_success(), "it answered {}", response.status());
        read_body(response).await
    };
    let body = body
        .await
        .map_err(|error| Finding::no(Reason::CardUnreachable, format!("cannot fetch {url}: {}", error.root_cause())))?;
    read(&body, &target.endpoint)
        .map_err(|fault| Finding::no(Reason::CardInvalid, format!("the card at {url} {fault}")))
}

fn read(body: &[u8], endpoint: &str) -> anyhow::Result<Card> {
    let Ok(mut card) = serde_json::from_slice::<Map<String, Value>>(body) else { anyhow::bail!("is no JSON object") };
    // Signing again gives another signature for the same card.
    card.remove("signatures");
    let mut card = Value::from(card);
    card.sort_all_objects();
    let mut interfaces = card.get("supportedInterfaces").and_then(Value::as_array).into_iter().flatten();
    let is_ours = interfaces.any(|interface| interface.get("url").is_some_and(|url| url == endpoint));
    ensure!(is_ours, "does not offer {endpoint}; does another route have the same host?");
    for field in ["/preferredTransport", "/capabilities/stateTransitionHistory"] {
        ensure!(card.pointer(field).is_none(), "has {field}, which the registry's validator refuses");
    }
    let name = card.get("name").and_then(Value::as_str).unwrap_or_default();
    ensure!(!name.is_empty(), "has no name");
    Ok(Card { name: name.chars().take(200).collect(), digest: short_digest(card.to_string().as_bytes()) })
}
