//! Reads x402's signed payload, under either scheme.

use a2a_spec::{Address, Scheme};
use a2a_wire::{Error, Time};
use num_bigint::BigUint;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::chain::UPTO_SPENDER;
use crate::machine::payment::LONGEST_VALIDITY_MS;

#[derive(Deserialize)]
struct Payload<Scheme> {
    /// Version 2.
    accepted: Option<Accepted>,
    /// Version 1.
    network: Option<String>,
    payload: Scheme,
}

#[derive(Deserialize)]
struct Accepted {
    network: String,
    asset: Address,
}

#[derive(Deserialize)]
struct Eip3009 {
    signature: String,
    authorization: Transfer,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transfer {
    from: Address,
    to: Address,
    value: Value,
    valid_after: Value,
    valid_before: Value,
    nonce: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Permit2 {
    signature: String,
    permit2_authorization: Permit,
}

#[derive(Deserialize)]
struct Permit {
    from: Address,
    permitted: Permitted,
    spender: Address,
    nonce: String,
    deadline: Value,
    witness: Witness,
}

#[derive(Deserialize)]
struct Permitted {
    token: Address,
    amount: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Witness {
    to: Address,
    facilitator: Address,
    valid_after: Value,
}

fn hex_digits(text: &str) -> Option<String> {
    text.strip_prefix("0x")
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .map(str::to_ascii_lowercase)
}

/// Wallets write numbers as strings or as JSON integers, and protobuf turns the latter into floats.
fn whole_number(given: &Value) -> Option<u128> {
    const LARGEST_EXACT_FLOAT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let exact = |float: &f64| float.fract() == 0.0 && (0.0..LARGEST_EXACT_FLOAT).contains(float);
    match given {
        Value::String(text) => (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
            .then(|| text.parse().unwrap_or(u128::MAX)),
        _ => given.as_u64().or_else(|| given.as_f64().filter(exact).map(|float| float as u64)).map(u128::from),
    }
}

/// A well-formed payment, not yet held against any offer.
pub struct Signed {
    pub(super) scheme: Scheme,
    pub(super) network: Option<String>,
    /// Version 1 does not name its token.
    pub(super) asset: Option<Address>,
    pub(super) from: Address,
    pub(super) to: Address,
    pub(super) value: u128,
    /// 64 lower-case hex digits.
    pub(super) nonce: String,
    pub(super) valid_before: Time,
    /// The scheme's `payload`, rebuilt from the fields that were checked.
    pub(super) checked: Value,
}

/// Reads the fields of a payload, and names the one that is wrong.
struct Fields<'a> {
    path: &'a str,
    now: Time,
}

impl Fields<'_> {
    fn parse<T: DeserializeOwned>(&self, kind: &str, payload: Value) -> Result<Payload<T>, Error> {
        serde_path_to_error::deserialize(payload)
            .map_err(|error| Error::invalid(self.path, format!("is not {kind} payment: {error}")))
    }

    fn malformed(&self, name: &str, rule: &str) -> Error {
        Error::invalid(format!("{}.payload.{name}", self.path), rule)
    }

    fn number(&self, name: &str, given: &Value) -> Result<u128, Error> {
        whole_number(given).ok_or_else(|| self.malformed(name, "must be a whole number; write a large one as a string"))
    }

    fn signature(&self, given: &str) -> Result<String, Error> {
        let digits = hex_digits(given).ok_or_else(|| self.malformed("signature", "must be 0x and hex digits"))?;
        Ok(format!("0x{digits}"))
    }

    /// In seconds, and as a time.
    fn expiry(&self, name: &str, given: &Value) -> Result<(u128, Time), Error> {
        let seconds = self.number(name, given)?;
        let time = Time(i64::try_from(seconds.saturating_mul(1000)).unwrap_or(i64::MAX));
        if time > self.now.plus(LONGEST_VALIDITY_MS) {
            return Err(self.malformed(name, "must be within a day; sign for the offer's maxTimeoutSeconds"));
        }
        Ok((seconds, time))
    }
}

/// Clients write Permit2's nonce in decimal, and x402's specification in hex.
fn permit_nonce(text: &str) -> Option<BigUint> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    let is_plain = digits.len() <= 78 && digits.chars().all(|digit| digit.is_digit(radix));
    is_plain.then(|| BigUint::parse_bytes(digits.as_bytes(), radix))?.filter(|nonce| nonce.bits() <= 256)
}

impl Signed {
    /// Reads x402's `PaymentPayload`, of either version. `field` names it in errors.
    pub fn read(field: &str, payload: Value, now: Time) -> Result<Self, Error> {
        let fields = Fields { path: field, now };
        match payload.pointer("/accepted/scheme").is_some_and(|scheme| scheme == Scheme::Upto.name()) {
            true => Self::upto(&fields, fields.parse("a Permit2", payload)?),
            false => Self::exact(&fields, fields.parse("an EIP-3009", payload)?),
        }
    }

    fn exact(fields: &Fields<'_>, payload: Payload<Eip3009>) -> Result<Self, Error> {
        let Payload { accepted, network, payload: Eip3009 { signature, authorization: transfer } } = payload;
        let value = fields.number("authorization.value", &transfer.value)?;
        let after = fields.number("authorization.validAfter", &transfer.valid_after)?;
        let (before, valid_before) = fields.expiry("authorization.validBefore", &transfer.valid_before)?;
        let nonce = hex_digits(&transfer.nonce).filter(|digits| digits.len() == 64);
        let nonce = nonce.ok_or_else(|| fields.malformed("authorization.nonce", "must be 0x and 64 hex digits"))?;
        let checked = json!({"signature": fields.signature(&signature)?, "authorization": {
            "from": transfer.from, "to": transfer.to, "value": value.to_string(), "nonce": format!("0x{nonce}"),
            "validAfter": after.to_string(), "validBefore": before.to_string(),
        }});
        let (named, asset) = accepted.map(|accepted| (accepted.network, accepted.asset)).unzip();
        let (scheme, Transfer { from, to, .. }) = (Scheme::Exact, transfer);
        Ok(Self { scheme, network: named.or(network), asset, from, to, value, nonce, valid_before, checked })
    }

    fn upto(fields: &Fields<'_>, payload: Payload<Permit2>) -> Result<Self, Error> {
        let Permit { from, permitted, spender, nonce, deadline, witness } = payload.payload.permit2_authorization;
        let value = fields.number("permit2Authorization.permitted.amount", &permitted.amount)?;
        let after = fields.number("permit2Authorization.witness.validAfter", &witness.valid_after)?;
        let (deadline, valid_before) = fields.expiry("permit2Authorization.deadline", &deadline)?;
        let too_large = || fields.malformed("permit2Authorization.nonce", "must be a whole number of at most 256 bits");
        let nonce = permit_nonce(&nonce).ok_or_else(too_large)?;
        if UPTO_SPENDER.parse() != Ok(spender) {
            return Err(fields.malformed("permit2Authorization.spender", &format!("must be {UPTO_SPENDER}")));
        }
        let checked = json!({"signature": fields.signature(&payload.payload.signature)?, "permit2Authorization": {
            "from": from, "permitted": {"token": permitted.token, "amount": value.to_string()}, "spender": spender,
            "nonce": nonce.to_string(), "deadline": deadline.to_string(),
            "witness": {"to": witness.to, "facilitator": witness.facilitator, "validAfter": after.to_string()},
        }});
        let (network, asset) = (payload.accepted.map(|accepted| accepted.network), Some(permitted.token));
        let (scheme, nonce) = (Scheme::Upto, format!("{nonce:064x}"));
        Ok(Self { scheme, network, asset, from, to: witness.to, value, nonce, valid_before, checked })
    }

    /// The same however the payment was spelt.
    pub fn id(&self) -> String {
        format!("{}:{}", self.from.hex(), self.nonce)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_exactly_or_not_at_all() {
        let read = |json: &str| whole_number(&serde_json::from_str(json).unwrap());
        for exact in ["1700000000", "\"1700000000\"", "1700000000.0", "1.7e9"] {
            assert_eq!(read(exact), Some(1_700_000_000), "{exact}");
        }
        assert_eq!(read("18446744073709551615"), Some(u64::MAX.into()));
        for wrong in ["-1", "0.5", "18446744073709551617", "9007199254740993.0", "\"\"", "\"+1\"", "true", "null"] {
            assert_eq!(read(wrong), None, "{wrong}");
        }
    }
}
