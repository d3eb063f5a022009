//! What the caller is told of their payment, on every status of the task.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Code, Payment, STATUS_KEY, Stage};
use a2a_wire::{Json, Message, Part};

impl Code {
    /// As x402 names it, and in words.
    pub fn reason(self) -> (&'static str, &'static str) {
        match self {
            Self::InsufficientFunds => ("insufficient_funds", "the wallet holds too little"),
            Self::InvalidSignature => {
                ("invalid_signature", "it is not validly signed for this offer's token and recipient")
            }
            Self::ExpiredPayment => ("payment_expired", "it is not valid at this time"),
            Self::DuplicateNonce => ("nonce_already_used", "this authorization was used before"),
            Self::NetworkMismatch => ("invalid_network", "it is for a network that was not offered"),
            Self::InvalidAmount => ("invalid_amount", "its amount or token is not the one offered"),
            Self::SettlementFailed => ("settlement_failed", "it could not be verified or settled"),
        }
    }
}

impl Payment {
    /// Made from our own records, so that nothing a facilitator wrote reaches the caller.
    pub(in crate::machine) fn receipt(&self, error: Option<&str>) -> Json {
        let attempt = self.attempt.as_ref();
        let terms = attempt.map(|attempt| &attempt.authorization.terms).or(self.offer.terms.first());
        let transaction = attempt.and_then(|attempt| attempt.transaction.as_deref());
        let fields = [
            ("success", Some(json!(error.is_none()))),
            ("transaction", Some(json!(transaction.unwrap_or_default()))),
            ("network", terms.map(|terms| json!(terms.rail.network_in(self.offer.buyers_version())))),
            ("payer", attempt.map(|attempt| json!(attempt.authorization.payer))),
            ("amount", terms.filter(|_| error.is_none()).map(|terms| json!(terms.amount.to_string()))),
            ("errorReason", error.map(|reason| json!(reason))),
        ];
        Json::of(&fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect::<BTreeMap<_, _>>())
    }

    pub(in crate::machine) fn fail(&mut self, code: Code) {
        self.receipts.push(self.receipt(Some(code.reason().0)));
        (self.error, self.attempt) = (Some(code), None);
    }

    /// Lets an authorization go unused.
    pub(in crate::machine) fn forgo(&mut self) {
        self.receipts.push(self.receipt(Some("not_settled")));
        self.attempt = None;
    }

    fn status_and_words(&self) -> (&'static str, String) {
        let required = || format!("Payment is required: {}.", self.offer.prices());
        match (self.stage, self.error.map(|code| code.reason().1)) {
            (Stage::Offered, None) => ("payment-required", required()),
            (Stage::Offered, Some(why)) => ("payment-failed", format!("The payment failed: {why}. {}", required())),
            (Stage::Submitted, _) => ("payment-submitted", "The payment was received.".into()),
            (Stage::Authorized | Stage::Settling, _) => ("payment-verified", "The payment was verified.".into()),
            (Stage::Paid, _) => ("payment-completed", "The payment was settled.".into()),
            (Stage::Declined, _) => ("payment-rejected", "The offer was declined.".into()),
            (Stage::Unpaid, Some(why)) => ("payment-failed", format!("The payment failed: {why}.")),
            (Stage::Unpaid, None) => ("payment-failed", "The payment was not settled, so nothing was charged.".into()),
        }
    }

    /// Puts the payment's state on a status message, in place of anything that the agent claims of it.
    pub(in crate::machine) fn annotate(&self, message: Option<Message>) -> Message {
        let (status, words) = self.status_and_words();
        let mut message = message.unwrap_or_default();
        if message.parts.is_empty() || self.stage == Stage::Unpaid && self.error.is_none() {
            message.parts.push(Part::text(words));
        }
        let mut metadata: BTreeMap<String, Json> =
            message.metadata.as_ref().and_then(|given| given.parse().ok()).unwrap_or_default();
        // serde_json cannot read back an object that starts with one of its own keys, which sort first.
        metadata.retain(|key, _| !key.starts_with("x402.") && !key.starts_with("$serde_json::"));
        let standalone_offer = self.stage == Stage::Offered && self.offer.cart.is_none();
        let ours = [
            (STATUS_KEY, Some(Json::of(&status))),
            ("x402.payment.required", standalone_offer.then(|| self.offer.required.clone())),
            ("x402.payment.receipts", (status != "payment-required").then(|| Json::of(&self.receipts))),
            ("x402.payment.error", self.error.map(|code| Json::of(&code))),
        ];
        metadata.extend(ours.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        Message { metadata: Some(Json::of(&metadata)), ..message }
    }
}
