//! Signs x402's two schemes, as EIP-712 typed data.

use std::time::{SystemTime, UNIX_EPOCH};

use a2a_spec::Address;
use alloy_primitives::{B256, U256, address, hex};
use alloy_sol_types::{Eip712Domain, SolStruct, eip712_domain, sol};
use k256::ecdsa::SigningKey;
use serde_json::{Value, json};

use crate::price::{Price, Scheme};

const PERMIT2: alloy_primitives::Address = address!("0x000000000022D473030F116dDEE9F6B43aC78BA3");
/// x402's contract that spends an `upto` permit.
const UPTO_SPENDER: alloy_primitives::Address = address!("0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002");

sol! {
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }

    struct PermitWitnessTransferFrom {
        TokenPermissions permitted;
        address spender;
        uint256 nonce;
        uint256 deadline;
        Witness witness;
    }

    struct TokenPermissions {
        address token;
        uint256 amount;
    }

    struct Witness {
        address to;
        address facilitator;
        uint256 validAfter;
    }
}

/// It never quotes the text, which may be a key with a typo.
#[derive(Debug, thiserror::Error)]
#[error("must hold one private key, as 64 hex digits with or without 0x")]
pub struct InvalidKey;

pub struct Wallet(SigningKey);

impl Wallet {
    /// Reads a key as it is kept in a file or a Secret, where blank lines and comments may surround it.
    pub fn from_key(text: &str) -> Result<Self, InvalidKey> {
        let mut lines = a2a_spec::credential_lines(text.trim_start_matches('\u{feff}'));
        let (Some(key), None) = (lines.next(), lines.next()) else { return Err(InvalidKey) };
        let bytes: [u8; 32] = hex::decode_to_array(key.trim()).map_err(|_| InvalidKey)?;
        SigningKey::from_slice(&bytes).map(Self).map_err(|_| InvalidKey)
    }

    pub fn address(&self) -> Address {
        let point = self.0.verifying_key().to_sec1_point(false);
        // The first byte only says that the point is not compressed.
        let coordinates = point.as_bytes().get(1..).unwrap_or_default();
        Address::from_bytes(alloy_primitives::Address::from_raw_public_key(coordinates).into_array())
    }

    /// x402's `PaymentPayload`, with a new nonce. Whoever holds it can move the money to the price's recipient.
    pub fn pay(&self, price: &Price, now: SystemTime) -> Value {
        let expires = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() + price.valid_for_seconds;
        let nonce = B256::from(rand::random::<[u8; 32]>());
        let signed = match price.scheme {
            Scheme::Exact => self.authorize_transfer(price, nonce, expires),
            Scheme::Upto { facilitator } => self.permit(price, facilitator, nonce.into(), expires),
        };
        let mut payment = price.envelope.clone();
        if let Some(fields) = payment.as_object_mut() {
            fields.insert("payload".into(), signed);
        }
        payment
    }

    /// EIP-3009.
    fn authorize_transfer(&self, Price { rail, amount, .. }: &Price, nonce: B256, expires: u64) -> Value {
        let domain = eip712_domain! {
            name: rail.domain_name.clone(),
            version: rail.domain_version.clone(),
            chain_id: rail.chain_id,
            verifying_contract: rail.asset.bytes().into(),
        };
        let transfer = TransferWithAuthorization {
            from: self.address().bytes().into(),
            to: rail.pay_to.bytes().into(),
            value: U256::from(amount.0),
            validAfter: U256::ZERO,
            validBefore: U256::from(expires),
            nonce,
        };
        json!({"signature": self.sign(&transfer, &domain), "authorization": {
            "from": self.address(), "to": rail.pay_to, "value": amount.0.to_string(),
            "validAfter": "0", "validBefore": expires.to_string(), "nonce": nonce.to_string(),
        }})
    }

    fn permit(&self, Price { rail, amount, .. }: &Price, facilitator: Address, nonce: U256, expires: u64) -> Value {
        let domain = eip712_domain! { name: "Permit2", chain_id: rail.chain_id, verifying_contract: PERMIT2, };
        let permit = PermitWitnessTransferFrom {
            permitted: TokenPermissions { token: rail.asset.bytes().into(), amount: U256::from(amount.0) },
            spender: UPTO_SPENDER,
            nonce,
            deadline: U256::from(expires),
            witness: Witness {
                to: rail.pay_to.bytes().into(),
                facilitator: facilitator.bytes().into(),
                validAfter: U256::ZERO,
            },
        };
        json!({"signature": self.sign(&permit, &domain), "permit2Authorization": {
            "from": self.address(), "permitted": {"token": rail.asset, "amount": amount.0.to_string()},
            "spender": UPTO_SPENDER.to_string(), "nonce": nonce.to_string(), "deadline": expires.to_string(),
            "witness": {"to": rail.pay_to, "facilitator": facilitator, "validAfter": "0"},
        }})
    }

    fn sign(&self, data: &impl SolStruct, domain: &Eip712Domain) -> String {
        let (signature, recovery) = self.0.sign_prehash_recoverable(data.eip712_signing_hash(domain).as_slice());
        let signature = alloy_primitives::Signature::from_bytes_and_parity(&signature.to_bytes(), recovery.is_y_odd());
        hex::encode_prefixed(signature.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_as_people_save_it_and_anything_else_is_refused() {
        let one = format!("{:064x}", 1);
        for text in [one.clone(), format!("0x{one}\n"), format!("\u{feff}# mine\r\n\r\n  0x{one} \r\n")] {
            let address = Wallet::from_key(&text).unwrap().address();
            assert_eq!(address.to_string(), "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf");
        }
        for text in [String::new(), "0".repeat(64), "f".repeat(64), "1".repeat(62), format!("{one}\n{one}")] {
            assert!(Wallet::from_key(&text).is_err(), "{text}");
        }
    }
}
