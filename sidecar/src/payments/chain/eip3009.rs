//! How the `exact` scheme shows on chain: the token itself records each nonce, and logs its use.

use std::ops::RangeInclusive;

use anyhow::Context;
use serde_json::json;

use super::node::{Mined, Node};
use super::{OnChain, Sought, TRANSFER, number, topic};

/// `authorizationState(address,bytes32)`
const AUTHORIZATION_STATE: &str = "0xe94a0102";
/// `AuthorizationUsed(address,bytes32)`
const USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
/// `AuthorizationCanceled(address,bytes32)`
const CANCELED: &str = "0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81";

pub async fn is_spent(node: &Node, sought: &Sought, block: u64) -> anyhow::Result<bool> {
    let data = format!("{AUTHORIZATION_STATE}{:0>64}{}", sought.payer.hex(), sought.nonce);
    Ok(number(&node.read(sought.asset, &data, Some(block)).await?) != 0)
}

pub async fn search(node: &Node, sought: &Sought, blocks: RangeInclusive<u64>) -> anyhow::Result<Option<OnChain>> {
    let topics = json!([[USED, CANCELED], topic(sought.payer), format!("0x{}", sought.nonce)]);
    match node.logs(sought.asset, &topics, *blocks.start(), *blocks.end()).await?.pop() {
        Some(log) if log.starts_with(&[CANCELED]) => Ok(Some(OnChain::SpentElsewhere)),
        Some(log) => {
            let found = judge(node, sought, &log.transaction_hash).await?;
            found.context("the node has no receipt for its own log").map(Some)
        }
        None => Ok(None),
    }
}

/// A payer can sign two transfers with one nonce, so only the transfer that follows its use says who was paid.
pub async fn judge(node: &Node, sought: &Sought, transaction: &str) -> anyhow::Result<Option<OnChain>> {
    let Some(Mined::Succeeded(logs)) = node.mined(transaction).await? else { return Ok(None) };
    let mut logs = logs.iter().filter(|log| log.address == sought.asset);
    if !logs.any(|log| log.starts_with(&[USED, &topic(sought.payer), &format!("0x{}", sought.nonce)])) {
        return Ok(None);
    }
    let next = logs.find(|log| log.starts_with(&[TRANSFER]));
    let transfer = next.and_then(|log| log.transfer_between(sought.asset, sought.payer, sought.pay_to));
    Ok(Some(transfer.filter(|it| it.amount == sought.amount).map_or(OnChain::SpentElsewhere, OnChain::Paid)))
}
