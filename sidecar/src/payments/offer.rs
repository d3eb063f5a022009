//! Builds a task's offer, and writes it in the version of x402 that its buyer reads.
//!
//! The terms, and so everything that the facilitator gets, are in the manifest's version whoever buys.
//! A signature is the same in both.

use a2a_spec::{Address, Flow, Rail, Settle, atomic_units};
use a2a_wire::Json;
use anyhow::{anyhow, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::reply::AP2_METHOD;
use super::{Buyer, Channel, Payments, bazaar};
use crate::clock;
use crate::machine::payment::{Offer, Terms};

const PAYMENT_IS_REQUIRED: &str = "Payment is required";

/// What is being paid for.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Resource {
    url: String,
    description: String,
    mime_type: &'static str,
}

/// x402's `PaymentRequired`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Required {
    x402_version: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<Resource>,
    accepts: Vec<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extensions: Option<Value>,
}

impl Payments {
    /// The offer for this task at the quoted prices, or at the manifest's. `None` means free.
    pub fn offer(&self, task_id: &str, quote: Option<&[String]>, buyer: &Buyer) -> anyhow::Result<Option<Offer>> {
        let listed: Vec<String> = self.settings.accepts.iter().filter_map(|accept| accept.price.clone()).collect();
        let prices = quote.unwrap_or(&listed);
        ensure!(
            [1, self.rails.len()].contains(&prices.len()),
            "there must be one price, or one for each entry of accepts"
        );
        let x402_version = self.settings.facilitator_version();
        let mut terms = Vec::new();
        for ((rail, _), price) in self.rails.iter().zip(prices.iter().cycle()) {
            let amount = atomic_units(price, rail.decimals).map_err(|why| anyhow!("the price {why}"))?;
            let settler = rail.metering.map(|_| self.settler(rail)).transpose()?;
            let requirements = self.requirements(x402_version, rail, amount, settler, buyer);
            terms.push(Terms { rail: rail.clone(), amount, requirements });
        }
        if terms.iter().all(|terms| terms.amount == 0) {
            return Ok(None);
        }
        ensure!(terms.iter().all(|terms| terms.amount > 0), "the prices must be all zero or all above zero");

        let preferred = self.required_in(buyer.x402_version(), x402_version, &terms, buyer);
        let required = Json::of(&preferred.unwrap_or_else(|| self.required(x402_version, &terms, buyer)));
        let embedded = self.settings.flow == Flow::Embedded && matches!(buyer.channel, Channel::Extension { .. });
        let any_is_exact = terms.iter().any(|terms| terms.rail.metering.is_none());
        Ok(Some(Offer {
            x402_version,
            cart: terms.first().filter(|_| embedded).map(|terms| self.cart(task_id, terms, &required)),
            terms,
            required,
            settle_first: self.settings.settle == Settle::BeforeWork && any_is_exact,
            valid_for_ms: self.settings.offer_timeout.millis(),
        }))
    }

    /// The terms in the version `wanted`, if the manifest allows it and that version can express any of them.
    pub(super) fn required_in(&self, wanted: u8, written_in: u8, terms: &[Terms], buyer: &Buyer) -> Option<Required> {
        if wanted == written_in {
            return Some(self.required(written_in, terms, buyer));
        }
        let in_v1 = |terms: &Terms| Terms {
            requirements: self.requirements(1, &terms.rail, terms.amount, None, buyer),
            ..terms.clone()
        };
        let expressible: Vec<_> = terms.iter().filter(|terms| terms.rail.is_in_v1()).map(in_v1).collect();
        (wanted == 1 && self.settings.x402_version.is_none() && !expressible.is_empty())
            .then(|| self.required(1, &expressible, buyer))
    }

    fn required(&self, x402_version: u8, terms: &[Terms], buyer: &Buyer) -> Required {
        let accepts = terms.iter().map(|terms| terms.requirements.clone()).collect();
        match x402_version {
            1 => Required { x402_version, error: Some(PAYMENT_IS_REQUIRED), resource: None, accepts, extensions: None },
            _ => Required {
                x402_version,
                error: None,
                resource: Some(self.resource(buyer)),
                accepts,
                extensions: self.x402_extensions(),
            },
        }
    }

    pub(super) fn x402_extensions(&self) -> Option<Value> {
        self.settings.bazaar.then(|| json!({"bazaar": bazaar::declaration()}))
    }

    /// Its URL is the one that the card gives this buyer.
    pub(super) fn resource(&self, buyer: &Buyer) -> Resource {
        Resource {
            url: format!("{}{}", buyer.origin, self.seller.route),
            description: self.seller.describe_task(self.settings.bazaar),
            mime_type: "application/json",
        }
    }

    /// `settler` is the facilitator's address, to which an `upto` permit is bound.
    fn requirements(
        &self,
        x402_version: u8,
        rail: &Rail,
        amount: u128,
        settler: Option<Address>,
        buyer: &Buyer,
    ) -> Json {
        let (network, amount) = (rail.network_in(x402_version), amount.to_string());
        let seconds = self.settings.authorization_timeout.get().as_secs();
        let mut extra =
            json!({"name": rail.domain_name, "version": rail.domain_version, "facilitatorAddress": settler});
        a2a_spec::drop_nulls(&mut extra);
        let Resource { url, description, mime_type } = self.resource(buyer);
        Json::of(&match x402_version {
            1 => json!({
                "scheme": "exact", "network": network, "asset": rail.asset, "payTo": rail.pay_to, "maxAmountRequired": amount,
                "maxTimeoutSeconds": seconds, "extra": extra,
                "resource": url, "description": description, "mimeType": mime_type,
            }),
            _ => json!({
                "scheme": rail.scheme(), "network": network, "asset": rail.asset, "payTo": rail.pay_to, "amount": amount,
                "maxTimeoutSeconds": seconds, "extra": extra,
            }),
        })
    }

    /// An unsigned `CartMandate`. The extension's text and AP2's own model disagree on its shape, so it has both:
    /// `payment_request` for the first, and `contents` for the second. Its total is only for display.
    fn cart(&self, task_id: &str, terms: &Terms, required: &Json) -> Json {
        let currency = if terms.rail.symbol == "USDC" { "USD" } else { &terms.rail.symbol };
        let amount = json!({"currency": currency, "value": terms.price().parse::<f64>().ok()});
        let total = json!({"label": self.seller.describe_task(false), "amount": amount});
        let request = |data: Value| {
            json!({
                "method_data": [{"supported_methods": AP2_METHOD, "data": data}],
                "details": {"id": task_id, "display_items": [total], "total": total},
            })
        };
        let contents = json!({
            "id": task_id,
            "user_cart_confirmation_required": false,
            "payment_request": request(json!({"x402.payment.required": required})),
            "cart_expiry": clock::now().plus(self.settings.offer_timeout.millis()),
            "merchant_name": self.seller.name,
        });
        let cart = json!({"id": task_id, "payment_request": request(json!(required)), "contents": contents});
        Json::of(&json!({"ap2.mandates.CartMandate": cart}))
    }
}
