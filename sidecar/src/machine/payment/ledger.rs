//! What the ledger says of a payment. Its entry is written in the same commit as its task.

use a2a_spec::Address;
use serde::{Deserialize, Serialize};

use super::Code;
use a2a_wire::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LedgerStatus {
    Authorized,
    Settling,
    Unknown,
    Paid,
    Unpaid,
    RefundDue,
    Refunded,
}

impl LedgerStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Authorized => "authorized",
            Self::Settling => "settling",
            Self::Unknown => "unknown",
            Self::Paid => "paid",
            Self::Unpaid => "unpaid",
            Self::RefundDue => "refund-due",
            Self::Refunded => "refunded",
        }
    }
}

/// A stored format, and also the columns of `a2a-sidecar ledger`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LedgerEntry {
    pub time: Time,
    pub status: LedgerStatus,
    pub price: String,
    pub symbol: String,
    pub amount: String,
    pub network: String,
    pub asset: Address,
    pub payer: Address,
    pub pay_to: Address,
    pub transaction: Option<String>,
    pub nonce: String,
    pub error: Option<Code>,
    pub task_id: String,
    pub context_id: String,
    pub caller: String,
    pub caller_issuer: String,
}

#[derive(Clone, Debug)]
pub struct Booking {
    pub claim: String,
    /// The commit must fail if anyone has claimed the authorization before.
    pub claims: bool,
    pub entry: LedgerEntry,
}
