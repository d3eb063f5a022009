//! What a task records of its payment.

mod ledger;
mod status;
#[cfg(test)]
mod tests;

use a2a_spec::{Address, Rail};
pub use ledger::{Booking, LedgerEntry, LedgerStatus};
use serde::{Deserialize, Serialize};

use a2a_wire::{Json, Time};

pub const STATUS_KEY: &str = "x402.payment.status";

/// What a new task costs. The default is free.
#[derive(Clone, Debug, Default)]
pub struct Price {
    /// What must be paid before the agent sees the task.
    pub offer: Option<Offer>,
    /// The most follow-ups that the price covers.
    pub follow_ups: Option<u32>,
    /// The payment that came with the request, so that the offer need not be made.
    pub prepaid: Option<Reply>,
}

/// What is asked for a task. It is stored with the task, so a later edit of the manifest does not change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    /// Of the terms, and of what the facilitator is sent.
    pub x402_version: u8,
    pub terms: Vec<Terms>,
    /// x402's `PaymentRequired`, in the version that the buyer reads.
    pub required: Json,
    /// The AP2 cart that carries `required`, in the embedded flow.
    pub cart: Option<Json>,
    pub settle_first: bool,
    pub valid_for_ms: i64,
}

impl Offer {
    fn buyers_version(&self) -> u8 {
        self.required.get("x402Version").and_then(|version| version.parse().ok()).unwrap_or(self.x402_version)
    }

    /// In words.
    pub fn prices(&self) -> String {
        let each = self.terms.iter().map(|it| format!("{} {} on {}", it.price(), it.rail.symbol, it.rail.network));
        each.collect::<Vec<_>>().join(", or ")
    }
}

/// One way to pay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub rail: Rail,
    /// In the token's smallest units.
    pub amount: u128,
    /// x402's `PaymentRequirements`.
    pub requirements: Json,
}

impl Terms {
    pub fn price(&self) -> String {
        a2a_spec::decimal_price(self.amount, self.rail.decimals)
    }
}

/// A signed EIP-3009 authorization that fits the offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authorization {
    pub terms: Terms,
    pub payer: Address,
    /// 64 lower-case hex digits.
    pub nonce: String,
    pub valid_before: Time,
    /// x402's `PaymentPayload`, rebuilt around our own terms.
    pub payload: Json,
}

impl Authorization {
    /// The same however the caller spelt the authorization.
    pub fn claim(&self) -> String {
        let rail = &self.terms.rail;
        format!("{}:{}:{}:{}", rail.chain_id, rail.asset.hex(), self.payer.hex(), self.nonce)
    }
}

/// The extension's error codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    InsufficientFunds,
    InvalidSignature,
    ExpiredPayment,
    DuplicateNonce,
    NetworkMismatch,
    InvalidAmount,
    SettlementFailed,
}

/// A caller's reply to an offer, once it has been judged.
#[derive(Clone, Debug)]
pub enum Reply {
    Verified(Box<Authorization>),
    Refused(Code),
    Declined,
}

/// What came of one try at settling.
#[derive(Clone, Debug, PartialEq)]
pub enum Settlement {
    Paid {
        transaction: String,
    },
    Unpaid(Code),
    /// The money may yet move. `transaction` is where it would show.
    Unknown {
        transaction: Option<String>,
    },
    /// The try is still under way, so no other should start.
    InProgress,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payment {
    pub offer: Offer,
    pub stage: Stage,
    /// When the stage next needs a tick.
    pub due: Option<Time>,
    /// The authorization that was claimed, from then until it proves unpaid.
    pub attempt: Option<Attempt>,
    /// x402's `SettleResponse` for every attempt.
    pub receipts: Vec<Json>,
    pub error: Option<Code>,
    /// The caller has been given some of what they paid for.
    #[serde(default)]
    pub delivered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Offered,
    Submitted,
    /// Verified and claimed, and the agent works before it is settled.
    Authorized,
    Settling,
    Paid,
    Declined,
    /// Ended with no money moved.
    Unpaid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub authorization: Authorization,
    pub claimed: Time,
    /// Tries at settling. Only the first can prove by itself that nothing was paid.
    pub tries: u32,
    pub transaction: Option<String>,
}
