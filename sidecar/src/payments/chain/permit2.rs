//! How the `upto` scheme shows on chain. Permit2 keeps one bit for each nonce and logs no use of it, so a payment is
//! known by the call that made the transfer.

use std::ops::RangeInclusive;

use a2a_spec::Address;
use anyhow::Context;
use serde_json::json;

use super::node::{Mined, Node};
use super::{OnChain, Sought, TRANSFER, topic};

const PERMIT2: &str = "0x000000000022D473030F116dDEE9F6B43aC78BA3";
/// x402's contract, which a payer permits to spend, and through which the facilitator settles.
pub const UPTO_SPENDER: &str = "0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002";
/// `nonceBitmap(address,uint256)`
const NONCE_BITMAP: &str = "0x4fe02b44";
/// The spender's `settle(((token, ceiling), nonce, deadline), amount, payer, …)`.
const SETTLE: &str = "0xff11e7b4";
/// `UnorderedNonceInvalidation(address,uint256,uint256)`
const INVALIDATED: &str = "0x3704902f963766a4e561bbaab6e6cdc1b1dd12f6e9e99648da8843b3f46b918d";

fn address(text: &str) -> anyhow::Result<Address> {
    text.parse().map_err(anyhow::Error::msg)
}

/// One of the 32-byte words in hex digits.
fn word(digits: &str, index: usize) -> Option<&str> {
    digits.get(index * 64..index * 64 + 64)
}

/// A nonce's last byte names its bit, and the rest names the word of the bitmap.
fn position(nonce: &str) -> anyhow::Result<(String, usize)> {
    let (word, bit) = nonce.split_at_checked(62).context("the nonce is malformed")?;
    Ok((format!("00{word}"), usize::from_str_radix(bit, 16)?))
}

fn has_bit(word: &str, bit: usize) -> bool {
    let digit = word.chars().rev().nth(bit / 4).and_then(|digit| digit.to_digit(16));
    digit.is_some_and(|digit| digit >> (bit % 4) & 1 == 1)
}

pub async fn is_spent(node: &Node, sought: &Sought, block: u64) -> anyhow::Result<bool> {
    let (index, bit) = position(&sought.nonce)?;
    let data = format!("{NONCE_BITMAP}{:0>64}{index}", sought.payer.hex());
    Ok(has_bit(&node.read(address(PERMIT2)?, &data, Some(block)).await?, bit))
}

pub async fn search(node: &Node, sought: &Sought, blocks: RangeInclusive<u64>) -> anyhow::Result<Option<OnChain>> {
    let (payer, first, last) = (topic(sought.payer), *blocks.start(), *blocks.end());
    for log in node.logs(sought.asset, &json!([TRANSFER, payer, topic(sought.pay_to)]), first, last).await?.iter().rev()
    {
        if let Some(found) = judge(node, sought, &log.transaction_hash).await? {
            return Ok(Some(found));
        }
    }
    let (index, bit) = position(&sought.nonce)?;
    let cancels = |data: &str| {
        let digits = data.trim_start_matches("0x");
        word(digits, 0) == Some(&index) && word(digits, 1).is_some_and(|mask| has_bit(mask, bit))
    };
    let invalidations = node.logs(address(PERMIT2)?, &json!([INVALIDATED, payer]), first, last).await?;
    Ok(invalidations.iter().any(|log| cancels(&log.data)).then_some(OnChain::SpentElsewhere))
}

/// Only a direct call to the spender counts. In any other, a payer could name many nonces beside one transfer.
pub async fn judge(node: &Node, sought: &Sought, transaction: &str) -> anyhow::Result<Option<OnChain>> {
    let Some(call) = node.transaction(transaction).await? else { return Ok(None) };
    let input = call.input.to_ascii_lowercase();
    let uses_the_nonce = input.strip_prefix(SETTLE).is_some_and(|arguments| {
        word(arguments, 2) == Some(&sought.nonce)
            && word(arguments, 5).is_some_and(|it| it.ends_with(&sought.payer.hex()))
    });
    if call.to != Some(address(UPTO_SPENDER)?) || !uses_the_nonce {
        return Ok(None);
    }
    let Some(Mined::Succeeded(logs)) = node.mined(transaction).await? else { return Ok(None) };
    let transfer = logs.iter().find_map(|log| log.transfer_between(sought.asset, sought.payer, sought.pay_to));
    Ok(Some(transfer.map_or(OnChain::SpentElsewhere, OnChain::Paid)))
}
