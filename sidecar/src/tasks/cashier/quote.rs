//! Asks the agent what a request should cost.

use std::time::Duration;

use a2a_wire::{Json, Message};
use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::machine::Task;
use crate::turn::Agent;

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Quote {
    price: Option<Json>,
    #[serde(default)]
    prices: Vec<Json>,
}

/// Decimal prices as the agent wrote them, never read through a float. `task` is not stored yet.
pub async fn ask(agent: &Agent, path: &str, task: &Task, message: &Message) -> anyhow::Result<Vec<String>> {
    let reply =
        tokio::time::timeout(TIMEOUT, agent.consult(path, task, message)).await.context("it took over 10 s")??;
    let quote: Quote = serde_json::from_str(&reply).context("its reply is not {\"price\": \"0.01\"}")?;
    ensure!(quote.price.is_some() == quote.prices.is_empty(), "its reply needs exactly one of price and prices");
    Ok(quote.price.iter().chain(&quote.prices).map(|price| price.text().trim_matches('"').to_owned()).collect())
}
