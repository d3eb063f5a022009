//! Builds a task's offer, in the manifest's version of x402.

use a2a_spec::{Flow, Rail, Settle, atomic_units};
use anyhow::{anyhow, ensure};
use serde_json::{Value, json};

use super::Payments;
use crate::machine::payment::{Offer, Terms};
use a2a_wire::Json;

pub(super) const AP2_METHOD: &str = "https://www.x402.org/";

impl Payments {
    /// The offer for this task at the quoted prices, or at the manifest's. `None` means free.
    pub fn offer(&self, task_id: &str, quote: Option<&[String]>) -> anyhow::Result<Option<Offer>> {
        let listed: Vec<String> = self.settings.accepts.iter().filter_map(|accept| accept.price.clone()).collect();
        let prices = quote.unwrap_or(&listed);
        ensure!(
            [1, self.rails.len()].contains(&prices.len()),
            "there must be one price, or one for each entry of accepts"
        );
        let mut terms = Vec::new();
        for ((rail, _), price) in self.rails.iter().zip(prices.iter().cycle()) {
            let amount = atomic_units(price, rail.decimals).map_err(|why| anyhow!("the price {why}"))?;
            terms.push(Terms { rail: rail.clone(), amount, requirements: Json::of(&self.requirements(rail, amount)) });
        }
        if terms.iter().all(|terms| terms.amount == 0) {
            return Ok(None);
        }
        ensure!(terms.iter().all(|terms| terms.amount > 0), "the prices must be all zero or all above zero");

        let accepts: Vec<_> = terms.iter().map(|terms| self.requirements(&terms.rail, terms.amount)).collect();
        let required = match self.settings.x402_version {
            1 => json!({"x402Version": 1, "error": "Payment is required", "accepts": accepts}),
            _ => json!({"x402Version": 2, "resource": self.resource_info(), "accepts": accepts}),
        };
        Ok(Some(Offer {
            x402_version: self.settings.x402_version,
            cart: terms
                .first()
                .filter(|_| self.settings.flow == Flow::Embedded)
                .map(|terms| self.cart(task_id, terms, &required)),
            terms,
            required: Json::of(&required),
            settle_first: self.settings.settle == Settle::BeforeWork,
            valid_for_ms: self.settings.offer_timeout.millis(),
        }))
    }

    fn description(&self) -> String {
        format!("One task by {}", self.resource.1)
    }

    pub(super) fn resource_info(&self) -> Value {
        json!({"url": self.resource.0, "description": self.description(), "mimeType": "application/json"})
    }

    fn requirements(&self, rail: &Rail, amount: u128) -> Value {
        let (network, amount) = (rail.network_in(self.settings.x402_version), amount.to_string());
        let seconds = self.settings.authorization_timeout.get().as_secs();
        let extra = json!({"name": rail.domain_name, "version": rail.domain_version});
        match self.settings.x402_version {
            1 => json!({
                "scheme": "exact", "network": network, "asset": rail.asset, "payTo": rail.pay_to, "maxAmountRequired": amount,
                "maxTimeoutSeconds": seconds, "extra": extra,
                "resource": self.resource.0, "description": self.description(), "mimeType": "application/json",
            }),
            _ => json!({
                "scheme": "exact", "network": network, "asset": rail.asset, "payTo": rail.pay_to, "amount": amount,
                "maxTimeoutSeconds": seconds, "extra": extra,
            }),
        }
    }

    /// An unsigned `CartMandate`, in the shape of extension v0.2's text. Its total is only for display.
    fn cart(&self, task_id: &str, terms: &Terms, required: &Value) -> Json {
        let currency = if terms.rail.symbol == "USDC" { "USD" } else { &terms.rail.symbol };
        let total = json!({"label": self.description(), "amount": {"currency": currency, "value": terms.price().parse::<f64>().ok()}});
        let request = json!({"method_data": [{"supported_methods": AP2_METHOD, "data": required}], "details": {"id": task_id, "total": total}});
        Json::of(&json!({"ap2.mandates.CartMandate": {"id": task_id, "payment_request": request}}))
    }
}
