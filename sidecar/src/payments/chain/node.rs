//! A chain's JSON-RPC endpoint.

use std::time::Duration;

use a2a_spec::{Accept, Address};
use anyhow::{Context, ensure};
use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::egress;
use crate::secrets::{Reloading, Secrets};

/// Providers limit the range of one log query, each differently, so a refused range is halved.
const WINDOW_BLOCKS: u64 = 10_000;

pub struct Node {
    /// It may hold a key, so no error quotes it.
    url: Reloading<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the node limits the rate of calls (429)")]
pub struct RateLimited;

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Quantity(pub u64);

impl TryFrom<String> for Quantity {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(text.trim_start_matches("0x"), 16).map(Self)
    }
}

#[derive(Deserialize)]
pub struct Block {
    pub number: Quantity,
    pub timestamp: Quantity,
}

#[derive(Deserialize)]
pub struct Transaction {
    pub to: Option<Address>,
    pub input: String,
}

#[derive(Deserialize)]
struct Receipt {
    status: Quantity,
    logs: Vec<Log>,
}

pub enum Mined {
    Succeeded(Vec<Log>),
    Reverted,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    pub address: Address,
    pub topics: Vec<String>,
    pub data: String,
    pub transaction_hash: String,
}

impl Log {
    pub fn starts_with(&self, topics: &[&str]) -> bool {
        self.topics.len() >= topics.len()
            && self.topics.iter().zip(topics).all(|(found, wanted)| found.eq_ignore_ascii_case(wanted))
    }
}

pub fn is_hash(text: &str) -> bool {
    text.strip_prefix("0x")
        .is_some_and(|digits| digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Node {
    pub fn new(accept: &Accept, secrets: &Secrets) -> anyhow::Result<Self> {
        let url = match &accept.rpc_url_secret_ref {
            Some(secret) => secrets.watch_text(secret)?,
            None => Reloading::fixed(accept.rpc_url.clone().unwrap_or_default()),
        };
        Ok(Self { url })
    }

    pub async fn chain_id(&self) -> anyhow::Result<u64> {
        self.call("eth_chainId", json!([])).await.map(|Quantity(id)| id)
    }

    pub async fn head(&self) -> anyhow::Result<Block> {
        self.call("eth_getBlockByNumber", json!(["latest", false])).await
    }

    /// In seconds.
    pub async fn time_of(&self, block: u64) -> anyhow::Result<u64> {
        let block: Block = self.call("eth_getBlockByNumber", json!([format!("{block:#x}"), false])).await?;
        Ok(block.timestamp.0)
    }

    /// The one word that a contract's view function gives, at this block or the latest.
    pub async fn read(&self, contract: Address, data: &str, block: Option<u64>) -> anyhow::Result<String> {
        let block = block.map_or_else(|| "latest".into(), |number| format!("{number:#x}"));
        let word: String = self.call("eth_call", json!([{"to": contract, "data": data}, block])).await?;
        ensure!(is_hash(&word), "the contract at {contract} gave no answer");
        Ok(word)
    }

    pub async fn transaction(&self, hash: &str) -> anyhow::Result<Option<Transaction>> {
        self.call("eth_getTransactionByHash", json!([hash])).await
    }

    /// `None` while the node knows no such transaction in a block.
    pub async fn mined(&self, hash: &str) -> anyhow::Result<Option<Mined>> {
        ensure!(is_hash(hash), "a transaction's hash is malformed");
        let receipt: Option<Receipt> = self.call("eth_getTransactionReceipt", json!([hash])).await?;
        Ok(receipt.map(|it| if it.status.0 == 1 { Mined::Succeeded(it.logs) } else { Mined::Reverted }))
    }

    /// The first block at or after this time, or else `head`.
    pub async fn first_block_from(&self, seconds: u64, head: u64) -> anyhow::Result<u64> {
        // Stepping back from the head first keeps to blocks that a pruned node still has.
        let (mut earlier, mut later, mut step) = (None, head, 1_u64);
        while earlier.map_or(later > 0, |earlier| earlier + 1 < later) {
            let number = earlier.map_or(later.saturating_sub(step), |earlier: u64| earlier.midpoint(later));
            if self.time_of(number).await? < seconds {
                earlier = Some(number)
            } else {
                (later, step) = (number, step.saturating_mul(4))
            }
        }
        Ok(later)
    }

    pub async fn logs(&self, contract: Address, topics: &Value, mut from: u64, last: u64) -> anyhow::Result<Vec<Log>> {
        let (mut window, mut found) = (WINDOW_BLOCKS, Vec::new());
        while from <= last {
            let to = last.min(from.saturating_add(window - 1));
            let (from_block, to_block) = (format!("{from:#x}"), format!("{to:#x}"));
            let filter = json!({"address": contract, "topics": topics, "fromBlock": from_block, "toBlock": to_block});
            match self.call::<Vec<Log>>("eth_getLogs", json!([filter])).await {
                Ok(logs) => {
                    found.extend(logs);
                    let Some(next) = to.checked_add(1) else { break };
                    from = next;
                }
                Err(error) if to > from && !error.is::<RateLimited>() => window = (to - from).div_ceil(2),
                Err(error) => return Err(error.context("eth_getLogs")),
            }
        }
        Ok(found)
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> anyhow::Result<T> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let pauses = backon::ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(3);
        let post = backon::Retryable::retry(|| self.post(&request), pauses);
        let mut reply = post.when(anyhow::Error::is::<RateLimited>).await?;
        let result = reply.get_mut("result").map(Value::take).and_then(|result| serde_json::from_value(result).ok());
        result.with_context(|| match reply.pointer("/error/code").and_then(Value::as_i64) {
            Some(code) => format!("{method} failed with JSON-RPC error {code}"),
            None => format!("{method} gave an unexpected result"),
        })
    }

    async fn post(&self, body: &Value) -> anyhow::Result<Value> {
        let request = egress::trusted_client()?.post(self.url.get().as_str()).timeout(Duration::from_secs(10));
        let response = request.json(body).send().await.map_err(egress::without_url)?;
        ensure!(response.status() != StatusCode::TOO_MANY_REQUESTS, RateLimited);
        let response = response.error_for_status().map_err(egress::without_url)?;
        let reply: Value = serde_json::from_slice(&egress::read_limited(response, 8 * 1024 * 1024).await?)?;
        ensure!(reply.pointer("/error/code").is_none_or(|code| code != 429), RateLimited);
        Ok(reply)
    }
}
