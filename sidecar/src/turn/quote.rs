//! Asks the agent what a request should cost.

use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::facts::Facts;
use super::localhost::JSON;
use crate::machine::Task;
use a2a_wire::{Json, Message};

const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Serialize)]
struct Request<'a> {
    a2a: &'a Facts<'a>,
    message: &'a Message,
}

#[derive(Deserialize)]
struct Quote {
    price: Option<Json>,
    #[serde(default)]
    prices: Vec<Json>,
}

impl Agent {
    /// Decimal prices as the agent wrote them, never read through a float. `task` is not stored yet.
    pub async fn quote(&self, path: &str, task: &Task, message: &Message) -> anyhow::Result<Vec<String>> {
        let facts = Facts::new(&self.localhost, task, Some(message));
        let ask = async {
            self.localhost
                .post(path, JSON, facts.headers(task), a2a_wire::to_vec(&Request { a2a: &facts, message }))
                .await?
                .text()
                .await
        };
        let reply = tokio::time::timeout(TIMEOUT, ask).await.context("it took over 10 s")??;
        let quote: Quote = serde_json::from_str(&reply).context("its reply is not {\"price\": \"0.01\"}")?;
        ensure!(quote.price.is_some() == quote.prices.is_empty(), "its reply needs exactly one of price and prices");
        Ok(quote.price.iter().chain(&quote.prices).map(|price| price.text().trim_matches('"').to_owned()).collect())
    }
}
