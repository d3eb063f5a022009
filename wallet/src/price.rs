//! Reads a stranger's offer. Only USDC can be paid, since an offer may claim any name and decimals for another token.

use std::fmt;
use std::str::FromStr;

use a2a_spec::{Address, Rail, atomic_units, decimal_price};
use serde::Deserialize;
use serde_json::{Value, json};

/// A signature can be spent until it expires, so an offer may not ask for one that lasts longer.
const LONGEST_VALIDITY_SECONDS: u64 = 3600;

/// An amount of USDC, in its smallest units. It is read and written as a decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Usdc(pub u128);

impl Usdc {
    const DECIMALS: u8 = 6;
}

impl FromStr for Usdc {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice = |_| format!("must be a decimal such as 0.05, with at most {} places", Self::DECIMALS);
        atomic_units(text, Self::DECIMALS).map(Self).map_err(advice)
    }
}

impl fmt::Display for Usdc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} USDC", decimal_price(self.0, Self::DECIMALS))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unaffordable {
    #[error("it has no way to pay with USDC, by the scheme exact or upto, on a known network")]
    Unsupported,
    #[error("it takes no USDC on {0}")]
    OtherNetwork(String),
    #[error("its price is {0}")]
    TooDear(Box<Price>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    Exact,
    /// The amount is a ceiling, and only this facilitator may settle.
    Upto {
        facilitator: Address,
    },
}

/// One way to pay that a wallet can sign for.
#[derive(Debug)]
pub struct Price {
    /// The most that paying it can cost.
    pub amount: Usdc,
    /// From our own table, but for its recipient.
    pub rail: Rail,
    pub(crate) scheme: Scheme,
    pub(crate) valid_for_seconds: u64,
    /// x402's `PaymentPayload`, but for its `payload`.
    pub(crate) envelope: Value,
}

/// x402's `PaymentRequirements`, of either version.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Requirements {
    scheme: String,
    network: String,
    asset: Address,
    pay_to: Address,
    #[serde(alias = "maxAmountRequired")]
    amount: String,
    max_timeout_seconds: f64,
    extra: Option<Extra>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extra {
    facilitator_address: Option<Address>,
    asset_transfer_method: Option<String>,
}

impl Price {
    /// The cheapest way to pay x402's `PaymentRequired`. `network` is a name or a CAIP-2 id.
    pub fn choose(required: &Value, most: Usdc, network: Option<&str>) -> Result<Self, Unaffordable> {
        let accepts = required.get("accepts").and_then(Value::as_array).into_iter().flatten();
        let mut payable = accepts.filter_map(|accepted| Some((Self::read(accepted)?, accepted))).peekable();
        payable.peek().ok_or(Unaffordable::Unsupported)?;
        let is_wanted = |rail: &Rail| network.is_none_or(|network| network == rail.network || network == rail.caip2());
        let cheapest = payable.filter(|(price, _)| is_wanted(&price.rail)).min_by_key(|(price, _)| price.amount);
        let (price, accepted) =
            cheapest.ok_or_else(|| Unaffordable::OtherNetwork(network.unwrap_or_default().into()))?;
        if price.amount > most {
            return Err(Unaffordable::TooDear(Box::new(price)));
        }
        Ok(Self { envelope: envelope(required, accepted), ..price })
    }

    fn read(accepted: &Value) -> Option<Self> {
        let given = Requirements::deserialize(accepted).ok()?;
        let extra = given.extra.unwrap_or_default();
        let scheme = match (given.scheme.as_str(), extra.asset_transfer_method.as_deref()) {
            ("exact", None | Some("eip3009")) => Scheme::Exact,
            ("upto", _) => Scheme::Upto { facilitator: extra.facilitator_address? },
            _ => return None,
        };
        Some(Self {
            amount: Usdc(given.amount.parse().ok()?),
            rail: Rail::usdc(&given.network, given.pay_to).filter(|rail| rail.asset == given.asset)?,
            scheme,
            valid_for_seconds: (given.max_timeout_seconds as u64).min(LONGEST_VALIDITY_SECONDS),
            envelope: Value::Null,
        })
    }

    /// Whether the charge may be less than the amount. The wallet must then have approved Permit2 on the token.
    pub fn is_ceiling(&self) -> bool {
        self.scheme != Scheme::Exact
    }
}

fn envelope(required: &Value, accepted: &Value) -> Value {
    if required.get("x402Version").and_then(Value::as_f64) == Some(1.0) {
        return json!({"x402Version": 1, "scheme": accepted.get("scheme"), "network": accepted.get("network")});
    }
    let echoed = ["resource", "extensions"].into_iter().filter_map(|name| Some((name, required.get(name)?.clone())));
    [("x402Version", 2.into()), ("accepted", accepted.clone())].into_iter().chain(echoed).collect()
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let up_to = if self.is_ceiling() { "up to " } else { "" };
        write!(f, "{up_to}{} on {}", self.amount, self.rail.network)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE_USDC: &str = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
    const SEPOLIA_USDC: &str = "0x036CbD53842c5426634e7929541eC2318f3dCF7e";

    fn way(network: &str, asset: &str, amount: &str) -> Value {
        json!({
            "scheme": "exact", "network": network, "asset": asset, "amount": amount, "payTo": BASE_USDC,
            "maxTimeoutSeconds": 1_000_000, "extra": {"name": "Not USDC", "version": "9"},
        })
    }

    #[test]
    fn the_cheapest_usdc_on_the_wanted_network_is_chosen_and_never_above_the_limit() {
        let ways = [
            way("eip155:8453", SEPOLIA_USDC, "1"),
            way("eip155:8453", BASE_USDC, "20000"),
            way("eip155:84532", SEPOLIA_USDC, "10000"),
        ];
        let required = json!({"x402Version": 2, "accepts": ways});
        let choose = |most: &str, network| match Price::choose(&required, most.parse().unwrap(), network) {
            Ok(price) => price.to_string(),
            Err(refusal) => refusal.to_string(),
        };
        assert_eq!(choose("0.01", None), "0.01 USDC on base-sepolia");
        assert_eq!(choose("0.02", Some("base")), "0.02 USDC on base");
        assert_eq!(choose("0.019999", Some("eip155:8453")), "its price is 0.02 USDC on base");
        assert_eq!(choose("1", Some("polygon")), "it takes no USDC on polygon");
    }

    #[test]
    fn an_offer_chooses_neither_the_tokens_domain_nor_a_long_validity() {
        let price = Price::choose(&json!({"accepts": [way("base", BASE_USDC, "1")]}), Usdc(1), None).unwrap();
        assert_eq!((price.rail.domain_name.as_str(), price.valid_for_seconds), ("USD Coin", 3600));
    }

    #[test]
    fn what_cannot_be_read_exactly_is_not_paid() {
        let ways = ["-1", "1e3", "0.5", ""].map(|amount| way("base", BASE_USDC, amount));
        for required in [json!({"accepts": ways}), json!({"accepts": [way("eip155:10", BASE_USDC, "1")]}), json!(7)] {
            assert!(matches!(Price::choose(&required, Usdc(u128::MAX), None), Err(Unaffordable::Unsupported)));
        }
    }
}
