//! Checks a payment against the terms that were offered.

use a2a_spec::Rail;
use a2a_wire::{Json, Time};
use serde_json::json;

use super::{Buyer, Payments, Signed};
use crate::machine::payment::{Authorization, Code, Offer, Terms};

/// What terms must satisfy, and the error if none do.
type Check<'a> = (&'a dyn Fn(&Terms) -> bool, Code);

impl Payments {
    /// The readings of a payment that fit the offer. Version 1 does not name its token, so there can be several.
    pub fn fit(&self, signed: &Signed, offer: &Offer, buyer: &Buyer, now: Time) -> Result<Vec<Authorization>, Code> {
        let is_named =
            |rail: &Rail| signed.network.as_ref().is_some_and(|it| *it == rail.network || *it == rail.caip2());
        let checks: [Check<'_>; 6] = [
            (&|terms| is_named(&terms.rail), Code::NetworkMismatch),
            (&|terms| signed.scheme == terms.rail.scheme(), Code::InvalidSignature),
            (&|terms| signed.asset.is_none_or(|asset| asset == terms.rail.asset), Code::InvalidAmount),
            (&|terms| signed.to == terms.rail.pay_to, Code::InvalidSignature),
            (&|terms| signed.value == terms.amount, Code::InvalidAmount),
            (&|_| signed.valid_before > now, Code::ExpiredPayment),
        ];
        let mut fitting: Vec<&Terms> = offer.terms.iter().collect();
        for (holds, code) in checks {
            fitting.retain(|terms| holds(terms));
            if fitting.is_empty() {
                return Err(code);
            }
        }
        let authorization = |terms: &Terms| Authorization {
            terms: terms.clone(),
            payer: signed.from,
            nonce: signed.nonce.clone(),
            valid_before: signed.valid_before,
            payload: self.for_facilitator(signed, offer.x402_version, terms, buyer),
        };
        Ok(fitting.into_iter().map(authorization).collect())
    }

    /// Only what was checked goes on to the facilitator, beside our own terms and declarations.
    fn for_facilitator(&self, signed: &Signed, x402_version: u8, terms: &Terms, buyer: &Buyer) -> Json {
        let signed = &signed.checked;
        let mut payload = match x402_version {
            1 => json!({"x402Version": 1, "scheme": "exact", "network": terms.rail.network, "payload": signed}),
            _ => json!({
                "x402Version": 2, "accepted": terms.requirements, "resource": self.resource(buyer), "payload": signed,
                "extensions": self.x402_extensions(),
            }),
        };
        a2a_spec::drop_nulls(&mut payload);
        Json::of(&payload)
    }
}
