//! Asks the chain what became of an authorization.

mod eip3009;
mod node;
mod permit2;

use std::ops::RangeInclusive;

use a2a_spec::{Accept, Address, Scheme};
use a2a_wire::Time;
use anyhow::{Context, bail, ensure};
use serde_json::json;

pub use self::node::is_hash;
use self::node::{Log, Mined, Node};
pub use self::permit2::UPTO_SPENDER;
use crate::machine::payment::{Attempt, LedgerEntry, Transfer};
use crate::secrets::Secrets;

/// `balanceOf(address)`
const BALANCE_OF: &str = "0x70a08231";
/// `Transfer(address,address,uint256)`
const TRANSFER: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
/// Allows for a node that lags, and for a chain whose clock differs from ours.
const SLACK_SECONDS: u64 = 600;

pub struct Chain {
    id: u64,
    node: Node,
}

/// What the chain is asked about.
pub struct Sought {
    scheme: Scheme,
    asset: Address,
    payer: Address,
    pay_to: Address,
    /// 64 lower-case hex digits.
    nonce: String,
    amount: u128,
    claimed: Time,
    valid_before: Time,
    /// Where it is likely to show.
    transaction: Option<String>,
}

pub enum OnChain {
    Paid(Transfer),
    /// The payer cancelled the nonce, or used it for another transfer.
    SpentElsewhere,
    Expired,
    /// It could still be used.
    Open,
}

impl From<&Attempt> for Sought {
    fn from(attempt: &Attempt) -> Self {
        let (authorization, rail) = (&attempt.authorization, &attempt.authorization.terms.rail);
        Self {
            scheme: rail.scheme(),
            asset: rail.asset,
            payer: authorization.payer,
            pay_to: rail.pay_to,
            nonce: authorization.nonce.clone(),
            amount: attempt.amount(),
            claimed: attempt.claimed,
            valid_before: authorization.valid_before,
            transaction: attempt.transaction.clone(),
        }
    }
}

impl From<&LedgerEntry> for Sought {
    fn from(entry: &LedgerEntry) -> Self {
        Self {
            scheme: entry.scheme,
            asset: entry.asset,
            payer: entry.payer,
            pay_to: entry.pay_to,
            nonce: entry.nonce.trim_start_matches("0x").into(),
            amount: entry.units(),
            claimed: entry.time,
            valid_before: entry.expiry(),
            transaction: entry.transaction.clone(),
        }
    }
}

fn seconds(time: Time) -> u64 {
    u64::try_from(time.0 / 1000).unwrap_or(0)
}

fn topic(address: Address) -> String {
    format!("0x{:0>64}", address.hex())
}

/// A word as a number. One that is too large counts as the largest.
fn number(word: &str) -> u128 {
    u128::from_str_radix(word.trim_start_matches("0x"), 16).unwrap_or(u128::MAX)
}

impl Log {
    fn transfer_between(&self, asset: Address, from: Address, to: Address) -> Option<Transfer> {
        (self.address == asset && self.starts_with(&[TRANSFER, &topic(from), &topic(to)])).then(|| self.transfer())
    }

    fn transfer(&self) -> Transfer {
        Transfer { transaction: self.transaction_hash.clone(), amount: number(&self.data) }
    }
}

impl Chain {
    pub fn new(id: u64, accept: &Accept, secrets: &Secrets) -> anyhow::Result<Self> {
        Ok(Self { id, node: Node::new(accept, secrets)? })
    }

    /// The number of the newest block.
    pub async fn head(&self) -> anyhow::Result<u64> {
        self.check_identity().await?;
        Ok(self.node.head().await?.number.0)
    }

    /// On the wrong chain, every authorization looks unused.
    async fn check_identity(&self) -> anyhow::Result<()> {
        let found = self.node.chain_id().await?;
        ensure!(found == self.id, "it serves chain {found}, not {}", self.id);
        Ok(())
    }

    /// Whether the node can answer all that finding a payment takes.
    pub async fn check(&self, asset: Address, pay_to: Address) -> anyhow::Result<()> {
        let head = self.head().await?;
        let logs = self.node.logs(asset, &json!([TRANSFER, null, topic(pay_to)]), head, head).await;
        logs.map(drop).context("it gives no logs, so a payment whose reply was lost could not be found")
    }

    pub async fn balance(&self, asset: Address, owner: Address) -> anyhow::Result<u128> {
        Ok(number(&self.node.read(asset, &format!("{BALANCE_OF}{:0>64}", owner.hex()), None).await?))
    }

    pub async fn has_reverted(&self, transaction: Option<&str>) -> anyhow::Result<bool> {
        let Some(transaction) = transaction else { return Ok(false) };
        Ok(matches!(self.node.mined(transaction).await?, Some(Mined::Reverted)))
    }

    pub async fn look_up(&self, sought: &Sought) -> anyhow::Result<OnChain> {
        self.check_identity().await?;
        let head = self.node.head().await?;
        let (head, now, valid_before) = (head.number.0, head.timestamp.0, seconds(sought.valid_before));
        let (spent, expired) = match sought.scheme {
            Scheme::Exact => (eip3009::is_spent(&self.node, sought, head).await?, now >= valid_before),
            Scheme::Upto => (permit2::is_spent(&self.node, sought, head).await?, now > valid_before),
        };
        if !spent {
            return Ok(if expired { OnChain::Expired } else { OnChain::Open });
        }
        if let Some(found) = self.look_in_named_transaction(sought).await? {
            return Ok(found);
        }
        // The likeliest blocks first.
        let claimed = seconds(sought.claimed);
        let start = self.node.first_block_from(claimed.saturating_sub(10), head).await?;
        let end = self.node.first_block_from(valid_before + 1, head).await?;
        if let Some(found) = self.search(sought, start..=end).await? {
            return Ok(found);
        }
        let earliest = self.node.first_block_from(claimed.saturating_sub(SLACK_SECONDS), start).await?;
        match self.search(sought, earliest..=start).await? {
            Some(found) => Ok(found),
            None if now > valid_before + SLACK_SECONDS => Ok(OnChain::SpentElsewhere),
            None => bail!("the authorization is spent, and the node shows no log of it yet"),
        }
    }

    /// What the transaction that is on record did with the authorization, if it used it.
    pub async fn look_in_named_transaction(&self, sought: &Sought) -> anyhow::Result<Option<OnChain>> {
        let Some(transaction) = &sought.transaction else { return Ok(None) };
        match sought.scheme {
            Scheme::Exact => eip3009::judge(&self.node, sought, transaction).await,
            Scheme::Upto => permit2::judge(&self.node, sought, transaction).await,
        }
    }

    async fn search(&self, sought: &Sought, blocks: RangeInclusive<u64>) -> anyhow::Result<Option<OnChain>> {
        match sought.scheme {
            Scheme::Exact => eip3009::search(&self.node, sought, blocks).await,
            Scheme::Upto => permit2::search(&self.node, sought, blocks).await,
        }
    }

    /// What a transaction sent to `to`, from anyone.
    pub async fn sent_by(&self, transaction: &str, asset: Address, to: Address) -> anyhow::Result<u128> {
        let Some(Mined::Succeeded(logs)) = self.node.mined(transaction).await? else { return Ok(0) };
        let arrives = |log: &&Log| {
            let recipient = log.topics.get(2).is_some_and(|found| found.eq_ignore_ascii_case(&topic(to)));
            log.address == asset && log.starts_with(&[TRANSFER]) && recipient
        };
        Ok(logs.iter().filter(arrives).map(|log| number(&log.data)).fold(0, u128::saturating_add))
    }

    /// Every transfer to `to` from the time `since`, and before `until`, in blocks up to `head`.
    pub async fn arrivals(
        &self,
        (asset, to): (Address, Address),
        (since, until): (Time, Option<Time>),
        head: u64,
    ) -> anyhow::Result<Vec<Transfer>> {
        let first = self.node.first_block_from(seconds(since), head).await?;
        if self.node.time_of(first).await? < seconds(since) {
            return Ok(Vec::new());
        }
        let mut last = head;
        if let Some(until) = until {
            last = self.node.first_block_from(seconds(until), head).await?;
            last = last.saturating_sub(u64::from(self.node.time_of(last).await? >= seconds(until)));
        }
        let logs = self.node.logs(asset, &json!([TRANSFER, null, topic(to)]), first, last).await?;
        Ok(logs.iter().map(Log::transfer).collect())
    }
}
