//! The refusal of a caller who must pay and has not activated the extension. Over HTTP it is a 402.

use a2a_wire::x402::Challenge;
use a2a_wire::{Error, ErrorKind, Json};

use super::{Buyer, EXTENSION_URIS, Payments};
use crate::machine::payment::{Code, Offer};

/// What a caller is told who uses the extension's messages without activating it.
pub fn extension_required() -> Error {
    let [uri, _] = EXTENSION_URIS;
    Error::new(
        ErrorKind::ExtensionRequired,
        format!("This agent is paid with x402. Send the header A2A-Extensions: {uri}"),
    )
}

impl Payments {
    /// `failure` is why the payment that came with the request was not taken.
    pub fn challenge(&self, offer: &Offer, buyer: &Buyer, failure: Option<Code>) -> Error {
        let (reason, why) = failure.map(|code| (code.reason().0, offer.explain(code))).unzip();
        let required = |version| {
            let mut required = self.required_in(version, offer.x402_version, &offer.terms, buyer)?;
            required.error = reason.or(required.error);
            Some(Json::of(&required))
        };
        let failed = why.map(|why| format!("The payment failed: {why}. ")).unwrap_or_default();
        let text = format!(
            "{failed}{}, or pay with an x402 client for HTTP 402. The price is {}",
            extension_required().message,
            offer.prices()
        );
        let challenge = Challenge::Offer { v2: required(2), v1: required(1) };
        Error { x402: Some(Box::new(challenge)), ..Error::new(ErrorKind::ExtensionRequired, text) }
    }
}
