//! Addresses, amounts, and the networks on which USDC needs only its name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha3::{Digest, Keccak256};

pub(super) struct Network {
    pub name: &'static str,
    pub chain_id: u64,
    pub usdc: &'static str,
    /// The name in USDC's EIP-712 domain there.
    pub usdc_name: &'static str,
    /// Whether x402 version 1 has this name for it.
    pub in_v1: bool,
}

const fn network(
    name: &'static str,
    chain_id: u64,
    usdc: &'static str,
    usdc_name: &'static str,
    in_v1: bool,
) -> Network {
    Network { name, chain_id, usdc, usdc_name, in_v1 }
}

pub(super) const NETWORKS: [Network; 7] = [
    network("base", 8453, "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", "USD Coin", true),
    network("base-sepolia", 84532, "0x036CbD53842c5426634e7929541eC2318f3dCF7e", "USDC", true),
    network("ethereum", 1, "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", "USD Coin", true),
    network("polygon", 137, "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359", "USD Coin", true),
    network("avalanche", 43114, "0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E", "USD Coin", true),
    network("arbitrum", 42161, "0xaf88d065e77c8cC2239327C5EDb3A432268e5831", "USD Coin", false),
    network("arbitrum-sepolia", 421_614, "0x75faf114eafb1BDbe2F0316DF893fd58CE46AA4d", "USD Coin", false),
];

/// Compared by its bytes, and written with its EIP-55 checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address([u8; 20]);

impl Address {
    /// For an address that a person typed, where mixed case is a checksum.
    pub fn checked(text: &str) -> Result<Self, &'static str> {
        let address: Self = text.parse()?;
        let mixed = text.contains(|c: char| c.is_ascii_uppercase()) && text.contains(['a', 'b', 'c', 'd', 'e', 'f']);
        if mixed && address.to_string() != text {
            Err("fails its EIP-55 checksum, so it has a typo; copy the address again")
        } else {
            Ok(address)
        }
    }

    pub fn from_bytes(bytes: [u8; 20]) -> Self {
        Self(bytes)
    }

    pub fn bytes(self) -> [u8; 20] {
        self.0
    }

    pub fn is_zero(self) -> bool {
        self.0 == [0; 20]
    }

    /// Lower-case digits with no prefix.
    pub fn hex(self) -> String {
        hex::encode(self.0)
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = text.strip_prefix("0x").and_then(|digits| hex::FromHex::from_hex(digits).ok());
        bytes.map(Self).ok_or("must be an address: 0x and 40 hex digits")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.hex();
        let hash = hex::encode(Keccak256::digest(&digits));
        let cased = digits
            .chars()
            .zip(hash.chars())
            .map(|(digit, nibble)| if nibble >= '8' { digit.to_ascii_uppercase() } else { digit });
        write!(f, "0x{}", cased.collect::<String>())
    }
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}

/// A decimal price in a token's smallest units. Nothing is ever rounded.
pub fn atomic_units(price: &str, decimals: u8) -> Result<u128, String> {
    let (whole, fraction) = price.split_once('.').unwrap_or((price, "0"));
    if [whole, fraction].iter().any(|digits| digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err("must be a plain decimal in quotes, such as \"0.01\"".into());
    }
    let (fraction, width) = (fraction.trim_end_matches('0'), usize::from(decimals));
    if fraction.len() > width {
        return Err(format!("has more decimals than the token's {decimals}"));
    }
    format!("{whole}{fraction:0<width$}").parse().map_err(|_| "is too large".into())
}

/// The reverse of [`atomic_units`].
pub fn decimal_price(units: u128, decimals: u8) -> String {
    let digits = format!("{units:0>width$}", width = usize::from(decimals) + 1);
    let (whole, fraction) = digits.split_at(digits.len() - usize::from(decimals));
    format!("{whole}.{fraction}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_address_passes_its_checksum_and_a_typo_does_not() {
        for network in NETWORKS {
            assert_eq!(Address::checked(network.usdc).unwrap().to_string(), network.usdc);
            assert!(Address::checked(&network.usdc.to_lowercase()).is_ok());
            assert!(Address::checked(&network.usdc.replacen('3', "4", 1)).is_err());
        }
    }

    #[test]
    fn prices_convert_exactly_both_ways() {
        for (price, decimals, units) in [
            ("0.01", 6, 10_000),
            ("100", 0, 100),
            ("10", 6, 10_000_000),
            ("1.000000000000000001", 18, 1_000_000_000_000_000_001),
        ] {
            assert_eq!(atomic_units(price, decimals), Ok(units));
            assert_eq!(decimal_price(units, decimals), price);
        }
        assert_eq!(atomic_units("0.0100000000", 6), Ok(10_000));
        for wrong in ["0.0000001", "1e-2", "-1", "+1", ".5", "1.", "1,5", "$1", "", &"9".repeat(40)] {
            assert!(atomic_units(wrong, 6).is_err(), "{wrong}");
        }
    }
}
