//! Who a request is from. `auth` decides it, and everything after goes by it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub subject: String,
    /// The token's issuer, or the strategy's realm.
    pub issuer: String,
    pub strategy: String,
    /// A digest of the identity, to which every read and write is scoped.
    pub owner: String,
}

impl Caller {
    pub fn is_anonymous(&self) -> bool {
        self.strategy == "none"
    }
}
