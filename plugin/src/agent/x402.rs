//! Where the x402 extension puts an offer, a payment and a receipt in A2A's objects.

use a2a_wallet::Usdc;
use a2a_wire::{Content, Json, Message, Part};
use serde_json::{Value, json};

use super::{Task, user_message};
use crate::http::Fields;

const STATUS_KEY: &str = "x402.payment.status";
const AP2_METHOD: &str = "https://www.x402.org/";

pub struct Offer {
    /// x402's `PaymentRequired`.
    pub required: Value,
    /// The id of the payment request, if the offer came in an AP2 cart.
    cart_request: Option<Value>,
}

/// The AP2 cart in these parts, which is no part of the agent's reply.
pub fn cart_in(parts: &[Part]) -> Option<Json> {
    parts.iter().find_map(|part| match &part.content {
        Content::Data(data) => data.get("ap2.mandates.CartMandate"),
        _ => None,
    })
}

impl Task {
    fn x402(&self, key: &str) -> Option<Value> {
        self.remote.status.message.as_ref()?.metadata.as_ref()?.get(key)?.parse().ok()
    }

    pub fn wants_payment(&self) -> bool {
        let unpaid = |status: Value| status == "payment-required" || status == "payment-failed";
        self.is_paused() && self.x402(STATUS_KEY).is_some_and(unpaid)
    }

    /// The offer that the task waits on. One that cannot be found has no ways to pay.
    pub fn offer(&self) -> Option<Offer> {
        let standalone = self.x402("x402.payment.required").map(|required| Offer { required, cart_request: None });
        let unreadable = Offer { required: Value::Null, cart_request: None };
        self.wants_payment().then(|| standalone.or_else(|| self.offer_in_cart()).unwrap_or(unreadable))
    }

    fn offer_in_cart(&self) -> Option<Offer> {
        let cart: Value = self.remote.artifacts.iter().rev().find_map(|each| cart_in(&each.parts))?.parse().ok()?;
        let methods = cart.list("/payment_request/method_data");
        let method = methods.iter().find(|method| method.text("/supported_methods") == AP2_METHOD)?;
        let id = cart.at("/payment_request/details/id").clone();
        Some(Offer { required: method.at("/data").clone(), cart_request: Some(id) })
    }

    /// The amount, if the agent names it, and the transaction of a payment that was settled.
    pub fn receipt(&self) -> Option<(Option<Usdc>, String)> {
        let receipts = self.x402("x402.payment.receipts")?;
        let settled = receipts.as_array()?.iter().rfind(|receipt| receipt.at("/success") == true)?;
        Some((settled.text("/amount").parse().ok().map(Usdc), settled.text("/transaction").into()))
    }
}

impl Offer {
    /// The message that submits x402's `PaymentPayload`, in the flow by which the offer came.
    pub fn reply(&self, task: &Task, payment: Value) -> Message {
        let (part, metadata) = match &self.cart_request {
            None => (
                Part::text("Here is the payment."),
                json!({STATUS_KEY: "payment-submitted", "x402.payment.payload": payment}),
            ),
            Some(id) => {
                let method = json!({"supported_methods": AP2_METHOD, "data": payment});
                let details = json!({"payment_request_id": id, "payment_method": method});
                let mandate = json!({"ap2.mandates.PaymentMandate": {"payment_details": details}});
                (Part::new(Content::Data(Json::of(&mandate))), json!({STATUS_KEY: "payment-submitted"}))
            }
        };
        let message = user_message(vec![part], Some(task.context_id()), Some(task.id()));
        Message { metadata: Some(Json::of(&metadata)), ..message }
    }
}
