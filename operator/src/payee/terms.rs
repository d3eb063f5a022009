//! Which authorizations an agent accepts.

use a2a_spec::{Accept, Address, Manifest, Scheme, atomic_units};
use serde::{Deserialize, Serialize};

use super::store::StoreId;

/// The authorizations that one entry of `accepts` takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    /// Each scheme has its own kind of signature, which no other accepts.
    pub scheme: Scheme,
    pub chain_id: u64,
    pub asset: Address,
    pub pay_to: Address,
    /// In the token's smallest unit. Absent where any amount is possible.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub amount: Option<String>,
}

impl Terms {
    /// One for each entry of `accepts`.
    pub fn of(manifest: &Manifest) -> Vec<Self> {
        let Some(payments) = &manifest.spec.payments else { return Vec::new() };
        let terms = |accept: &Accept| {
            let rail = accept.rail()?;
            let price =
                accept.price.as_ref().filter(|_| accept.scheme == Scheme::Exact && payments.quote_path.is_none());
            let amount = price.and_then(|price| atomic_units(price, rail.decimals).ok()).map(|units| units.to_string());
            Some(Self {
                scheme: accept.scheme,
                chain_id: rail.chain_id,
                asset: rail.asset,
                pay_to: rail.pay_to,
                amount,
            })
        };
        payments.accepts.iter().filter_map(terms).collect()
    }

    /// Whether these take every authorization that `other` takes.
    pub fn cover(&self, other: &Self) -> bool {
        (self.scheme, self.chain_id, self.asset, self.pay_to)
            == (other.scheme, other.chain_id, other.asset, other.pay_to)
            && (self.amount.is_none() || self.amount == other.amount)
    }

    /// Whether one authorization could fit both.
    pub fn overlap(&self, other: &Self) -> bool {
        self.cover(other) || other.cover(self)
    }
}

/// What an agent accepts, and where it claims each authorization.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Payee {
    pub store: StoreId,
    pub terms: Vec<Terms>,
}

impl Payee {
    /// Whether it could take an authorization on `terms` without `store` knowing.
    pub fn competes_for(&self, terms: &Terms, store: &StoreId) -> bool {
        self.store != *store && self.terms.iter().any(|own| own.overlap(terms))
    }

    /// Whether it takes every authorization on `terms`, and claims them in `store`.
    pub fn holds(&self, terms: &Terms, store: &StoreId) -> bool {
        self.store == *store && self.terms.iter().any(|own| own.cover(terms))
    }
}
