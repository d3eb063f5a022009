//! Asks the chain what became of an authorization.

use std::time::Duration;

use a2a_spec::{Accept, Address};
use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::facilitator::is_hash;
use crate::egress;
use crate::machine::payment::{Attempt, Authorization};
use crate::secrets::{Reloading, Secrets};

/// `authorizationState(address,bytes32)`
const AUTHORIZATION_STATE: &str = "0xe94a0102";
/// `AuthorizationUsed(address,bytes32)`
const USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
/// `AuthorizationCanceled(address,bytes32)`
const CANCELED: &str = "0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81";
/// `Transfer(address,address,uint256)`
const TRANSFER: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
/// Providers limit the range of one log query, each differently, so a refused range is halved.
const WINDOW_BLOCKS: u64 = 500;
/// Allows for a node that lags, and for a chain whose clock differs from ours.
const SLACK_SECONDS: u64 = 600;

pub struct Chain {
    /// It may hold a key, so no error quotes it.
    url: Reloading<String>,
}

pub enum OnChain {
    Paid(String),
    /// The payer cancelled the nonce, or used it for another transfer.
    SpentElsewhere,
    Expired,
    /// It could still be used.
    Open,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Quantity(u64);

impl TryFrom<String> for Quantity {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(text.trim_start_matches("0x"), 16).map(Self)
    }
}

#[derive(Deserialize)]
struct Block {
    number: Quantity,
    timestamp: Quantity,
}

#[derive(Deserialize)]
struct Receipt {
    status: Quantity,
    logs: Vec<Log>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    address: Address,
    topics: Vec<String>,
    data: String,
    transaction_hash: String,
}

impl Log {
    fn starts_with(&self, topics: &[&str]) -> bool {
        self.topics.len() >= topics.len()
            && self.topics.iter().zip(topics).all(|(found, wanted)| found.eq_ignore_ascii_case(wanted))
    }
}

fn word(address: Address) -> String {
    format!("0x{:0>64}", address.hex())
}

impl Chain {
    pub fn new(accept: &Accept, secrets: &Secrets) -> anyhow::Result<Self> {
        let url = match &accept.rpc_url_secret_ref {
            Some(secret) => secrets.watch_text(secret)?,
            None => Reloading::fixed(accept.rpc_url.clone().unwrap_or_default()),
        };
        Ok(Self { url })
    }

    pub async fn check_identity(&self, chain_id: u64) -> anyhow::Result<()> {
        let Quantity(found) = self.call("eth_chainId", json!([])).await?;
        ensure!(found == chain_id, "it serves chain {found}, not {chain_id}");
        Ok(())
    }

    pub async fn look_up(&self, attempt: &Attempt) -> anyhow::Result<OnChain> {
        let authorization = &attempt.authorization;
        let rail = &authorization.terms.rail;
        // On the wrong chain, every authorization looks unused.
        self.check_identity(rail.chain_id).await?;
        let head: Block = self.call("eth_getBlockByNumber", json!(["latest", false])).await?;
        let data = format!("{AUTHORIZATION_STATE}{:0>64}{}", authorization.payer.hex(), authorization.nonce);
        let Quantity(spent) =
            self.call("eth_call", json!([{"to": rail.asset, "data": data}, format!("{:#x}", head.number.0)])).await?;
        let valid_before = authorization.valid_before.0.unsigned_abs() / 1000;
        if spent == 0 {
            return Ok(if head.timestamp.0 >= valid_before { OnChain::Expired } else { OnChain::Open });
        }
        if let Some(hint) = &attempt.transaction
            && let Some(found) = self.judge(authorization, hint).await?
        {
            return Ok(found);
        }
        match self.find_spending(attempt, head.number.0).await? {
            Some(log) if log.starts_with(&[CANCELED]) => Ok(OnChain::SpentElsewhere),
            Some(log) => self
                .judge(authorization, &log.transaction_hash)
                .await?
                .context("the node has no receipt for its own log"),
            None if head.timestamp.0 > valid_before + SLACK_SECONDS => Ok(OnChain::SpentElsewhere),
            None => bail!("the authorization is spent, and the node shows no log of it yet"),
        }
    }

    /// Searches the blocks in which the authorization could have been spent, the likeliest first.
    async fn find_spending(&self, attempt: &Attempt, head: u64) -> anyhow::Result<Option<Log>> {
        let authorization = &attempt.authorization;
        let (claimed, valid_before) =
            (attempt.claimed.0.unsigned_abs() / 1000, authorization.valid_before.0.unsigned_abs() / 1000);
        let start = self.first_block_from(claimed.saturating_sub(10), head).await?;
        if let Some(log) = self.search(authorization, start, self.first_block_from(valid_before, head).await?).await? {
            return Ok(Some(log));
        }
        self.search(authorization, self.first_block_from(claimed.saturating_sub(SLACK_SECONDS), start).await?, start)
            .await
    }

    /// The first block at or after this time, or else `head`.
    async fn first_block_from(&self, seconds: u64, head: u64) -> anyhow::Result<u64> {
        // Stepping back from the head first keeps to blocks that a pruned node still has.
        let (mut earlier, mut later, mut step) = (None, head, 1_u64);
        while earlier.map_or(later > 0, |earlier| earlier + 1 < later) {
            let number = earlier.map_or(later.saturating_sub(step), |earlier: u64| earlier.midpoint(later));
            let block: Block = self.call("eth_getBlockByNumber", json!([format!("{number:#x}"), false])).await?;
            if block.timestamp.0 < seconds {
                earlier = Some(number)
            } else {
                (later, step) = (number, step.saturating_mul(4))
            }
        }
        Ok(later)
    }

    async fn search(&self, authorization: &Authorization, mut from: u64, last: u64) -> anyhow::Result<Option<Log>> {
        let topics = json!([[USED, CANCELED], word(authorization.payer), format!("0x{}", authorization.nonce)]);
        let mut window = WINDOW_BLOCKS;
        while from <= last {
            let to = last.min(from.saturating_add(window - 1));
            let (address, from_block, to_block) =
                (authorization.terms.rail.asset, format!("{from:#x}"), format!("{to:#x}"));
            let filter = json!({"address": address, "topics": topics, "fromBlock": from_block, "toBlock": to_block});
            match self.call::<Vec<Log>>("eth_getLogs", json!([filter])).await.map(|mut logs| logs.pop()) {
                Ok(Some(log)) => return Ok(Some(log)),
                Ok(None) => from = to.saturating_add(1),
                Err(_) if to > from => window = (to - from).div_ceil(2),
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// What the transaction did with the authorization, if it used it. A payer can sign two transfers with
    /// one nonce, so only the transfer that follows its use says who was paid.
    async fn judge(&self, authorization: &Authorization, transaction: &str) -> anyhow::Result<Option<OnChain>> {
        ensure!(is_hash(transaction), "the node gave a malformed transaction hash");
        let Some(receipt) = self.receipt(transaction).await?.filter(|receipt| receipt.status.0 == 1) else {
            return Ok(None);
        };
        let (rail, payer, nonce) =
            (&authorization.terms.rail, word(authorization.payer), format!("0x{}", authorization.nonce));
        let mut logs = receipt.logs.iter().filter(|log| log.address == rail.asset);
        if !logs.any(|log| log.starts_with(&[USED, &payer, &nonce])) {
            return Ok(None);
        }
        let amount = format!("{:#066x}", authorization.terms.amount);
        let ours = |log: &Log| {
            log.starts_with(&[TRANSFER, &payer, &word(rail.pay_to)]) && log.data.eq_ignore_ascii_case(&amount)
        };
        let paid = logs.find(|log| log.starts_with(&[TRANSFER])).is_some_and(ours);
        Ok(Some(if paid { OnChain::Paid(transaction.into()) } else { OnChain::SpentElsewhere }))
    }

    async fn receipt(&self, transaction: &str) -> anyhow::Result<Option<Receipt>> {
        self.call("eth_getTransactionReceipt", json!([transaction])).await
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: Value) -> anyhow::Result<T> {
        let request = egress::trusted_client()?.post(self.url.get().as_str()).timeout(Duration::from_secs(10));
        let request = request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let response =
            request.send().await.and_then(reqwest::Response::error_for_status).map_err(egress::without_url)?;
        let mut reply: Value = serde_json::from_slice(&egress::read_limited(response, 8 * 1024 * 1024).await?)?;
        if let Some(code) = reply.pointer("/error/code").and_then(Value::as_i64) {
            bail!("{method} failed with JSON-RPC error {code}");
        }
        let result = reply.get_mut("result").map(Value::take).and_then(|result| serde_json::from_value(result).ok());
        result.with_context(|| format!("{method} gave an unexpected result"))
    }
}
