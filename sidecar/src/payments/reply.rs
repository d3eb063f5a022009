//! Reads a caller's reply to an offer, and checks it against the stored terms.

use a2a_spec::Address;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Payments;
use super::offer::AP2_METHOD;
use crate::machine::payment::{Authorization, Code, Offer, STATUS_KEY, Terms};
use a2a_wire::{Content, Error, Json, Message, Time};

/// A payment is about a kilobyte, and is stored before anything is paid.
const MAX_REPLY_BYTES: u64 = 64 * 1024;
/// A doubtful payment stays open until its authorization expires, so that must come.
const LONGEST_VALIDITY_MS: i64 = 25 * 3600 * 1000;
const PAYLOAD_KEY: &str = "x402.payment.payload";
const MANDATE_KEY: &str = "ap2.mandates.PaymentMandate";

/// What terms must satisfy, and the error if none do.
type Check<'a> = (&'a dyn Fn(&Terms) -> bool, Code);

pub enum Submission {
    Declined,
    /// The readings that fit the offer. Version 1 does not name its token, so there can be several.
    Fits(Vec<Authorization>),
    Mismatch(Code),
}

#[derive(Deserialize)]
struct Payload {
    /// Version 2.
    accepted: Option<Accepted>,
    /// Version 1.
    network: Option<String>,
    payload: Signed,
}

#[derive(Deserialize)]
struct Accepted {
    network: String,
    asset: Address,
}

#[derive(Deserialize)]
struct Signed {
    signature: String,
    authorization: Transfer,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transfer {
    from: Address,
    to: Address,
    value: String,
    valid_after: String,
    valid_before: String,
    nonce: String,
}

fn status(message: &Message) -> Option<String> {
    message.metadata.as_ref()?.get(STATUS_KEY)?.parse().ok()
}

/// Whether the message means to pay or decline.
pub fn is_reply(message: &Message) -> bool {
    matches!(status(message).as_deref(), Some("payment-submitted" | "payment-rejected"))
}

fn hex_digits(text: &str) -> Option<String> {
    text.strip_prefix("0x")
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .map(str::to_ascii_lowercase)
}

/// Finds the payload in the metadata, or in a mandate of the extension's shape or AP2 0.1's.
fn find_payload(message: &Message, task_id: &str) -> Result<(&'static str, Value), Error> {
    if let Some(payload) = message.metadata.as_ref().and_then(|metadata| metadata.get(PAYLOAD_KEY)) {
        return Ok(("message.metadata.x402.payment.payload", payload.parse().unwrap_or_default()));
    }
    let mut data =
        message.parts.iter().filter_map(|part| if let Content::Data(data) = &part.content { Some(data) } else { None });
    let missing = || {
        Error::invalid(
            "message.metadata",
            format!("needs {PAYLOAD_KEY}, or the message a data part with {MANDATE_KEY}"),
        )
    };
    let mandate: Value = data.find_map(|data| data.get(MANDATE_KEY)).ok_or_else(missing)?.parse().unwrap_or_default();
    let shapes = [
        [
            "/payment_details/payment_method/data",
            "/payment_details/payment_method/supported_methods",
            "/payment_details/payment_request_id",
        ],
        [
            "/payment_mandate_contents/payment_response/details",
            "/payment_mandate_contents/payment_response/method_name",
            "/payment_mandate_contents/payment_details_id",
        ],
    ];
    let mut found = shapes.into_iter().map(|pointers| pointers.map(|pointer| mandate.pointer(pointer)));
    match found.find(|[payload, ..]| payload.is_some()) {
        Some([_, _, Some(request)]) if request != task_id => {
            Err(Error::invalid(MANDATE_KEY, "names another cart's payment request"))
        }
        Some([Some(payload), Some(method), _]) if method == AP2_METHOD => Ok((MANDATE_KEY, payload.clone())),
        _ => Err(Error::invalid(MANDATE_KEY, format!("holds no payment of the method {AP2_METHOD}"))),
    }
}

impl Payments {
    /// A malformed reply is an error. A well-formed one that does not fit the offer is a failed attempt.
    pub fn read_reply(&self, message: &Message, task_id: &str, offer: &Offer, now: Time) -> Result<Submission, Error> {
        if message.weight() > MAX_REPLY_BYTES {
            return Err(Error::invalid("message", "a reply to an offer may be at most 64 KiB"));
        }
        if status(message).as_deref() == Some("payment-rejected") {
            return Ok(Submission::Declined);
        }
        let (field, payload) = find_payload(message, task_id)?;
        let Payload { accepted, network, payload: Signed { signature, authorization: transfer } } =
            serde_path_to_error::deserialize(payload)
                .map_err(|error| Error::invalid(field, format!("is not an EIP-3009 payment: {error}")))?;
        let malformed = |name: &str, rule: &str| Error::invalid(format!("{field}.payload.{name}"), rule);
        let number = |name: &str, text: &str| {
            let digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            digits
                .then(|| text.parse().unwrap_or(u128::MAX))
                .ok_or_else(|| malformed(name, "must be a whole number in a string"))
        };
        let (value, after) = (
            number("authorization.value", &transfer.value)?,
            number("authorization.validAfter", &transfer.valid_after)?,
        );
        let before = number("authorization.validBefore", &transfer.valid_before)?;
        let nonce = hex_digits(&transfer.nonce).filter(|digits| digits.len() == 64);
        let nonce = nonce.ok_or_else(|| malformed("authorization.nonce", "must be 0x and 64 hex digits"))?;
        let signature = hex_digits(&signature).ok_or_else(|| malformed("signature", "must be 0x and hex digits"))?;
        let valid_before = Time(i64::try_from(before.saturating_mul(1000)).unwrap_or(i64::MAX));
        if valid_before > now.plus(LONGEST_VALIDITY_MS) {
            return Err(malformed(
                "authorization.validBefore",
                "must be within a day; sign for the offer's maxTimeoutSeconds",
            ));
        }

        let network = accepted.as_ref().map(|accepted| &accepted.network).or(network.as_ref());
        let checks: [Check<'_>; 5] = [
            (
                &|terms| {
                    network.is_some_and(|network| *network == terms.rail.network || *network == terms.rail.caip2())
                },
                Code::NetworkMismatch,
            ),
            (&|terms| accepted.as_ref().is_none_or(|accepted| accepted.asset == terms.rail.asset), Code::InvalidAmount),
            (&|terms| transfer.to == terms.rail.pay_to, Code::InvalidSignature),
            (&|terms| value == terms.amount, Code::InvalidAmount),
            (&|_| valid_before > now, Code::ExpiredPayment),
        ];
        let mut fitting: Vec<&Terms> = offer.terms.iter().collect();
        for (holds, code) in checks {
            fitting.retain(|terms| holds(terms));
            if fitting.is_empty() {
                return Ok(Submission::Mismatch(code));
            }
        }

        // Only what was checked goes on to the facilitator, beside our own copy of the terms.
        let signed = json!({"signature": format!("0x{signature}"), "authorization": {
            "from": transfer.from, "to": transfer.to, "value": value.to_string(), "nonce": format!("0x{nonce}"),
            "validAfter": after.to_string(), "validBefore": before.to_string(),
        }});
        let authorization = |terms: &Terms| {
            let payload = match offer.x402_version {
                1 => json!({"x402Version": 1, "scheme": "exact", "network": terms.rail.network, "payload": signed}),
                _ => {
                    json!({"x402Version": 2, "accepted": terms.requirements, "resource": self.resource_info(), "payload": signed})
                }
            };
            Authorization {
                terms: terms.clone(),
                payer: transfer.from,
                nonce: nonce.clone(),
                valid_before,
                payload: Json::of(&payload),
            }
        };
        Ok(Submission::Fits(fitting.into_iter().map(authorization).collect()))
    }
}
