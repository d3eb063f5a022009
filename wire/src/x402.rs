//! What x402 over HTTP adds to a refusal.

use crate::Json;

/// How an HTTP binding is to answer an x402 client.
#[derive(Clone, Debug, PartialEq)]
pub enum Challenge {
    /// Status 402, with the `PaymentRequired` of each version that is offered.
    Offer { v2: Option<Json>, v1: Option<Json> },
    /// Status 400: the payment's header cannot be read.
    Malformed,
}
