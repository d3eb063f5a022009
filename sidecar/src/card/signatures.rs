//! Keeps the signatures of each card that was served, so that it is signed once.

use std::num::NonZeroU32;
use std::time::SystemTime;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use quick_cache::sync::Cache;
use serde_json::Value;
use url::{Host, Url};

use super::Edition;

const CARDS_KEPT: usize = 256;
const NEW_ORIGINS_PER_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();

/// Everything that a card's signatures depend on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Signed {
    pub origin: String,
    pub edition: Edition,
    /// When the card was built, and when the keys were loaded.
    pub made: [SystemTime; 2],
}

pub struct Signatures {
    kept: Cache<Signed, Value>,
    new_origins: DefaultDirectRateLimiter,
}

impl Default for Signatures {
    fn default() -> Self {
        Self {
            kept: Cache::new(CARDS_KEPT),
            new_origins: RateLimiter::direct(Quota::per_second(NEW_ORIGINS_PER_SECOND)),
        }
    }
}

impl Signatures {
    pub fn get_or_sign(&self, card: Signed, sign: impl FnOnce() -> Value) -> Value {
        self.kept.get(&card).unwrap_or_else(|| {
            crate::telemetry::metrics::get().cards_signed.inc();
            let signatures = sign();
            self.kept.insert(card, signatures.clone());
            signatures
        })
    }

    /// A stranger can make up ports and loopback addresses without end, and each is another card to sign. Host names
    /// come from the manifest, and so are few.
    pub fn admits(&self, card: &Signed) -> bool {
        let is_name = |url: Url| url.port().is_none() && matches!(url.host(), Some(Host::Domain(_)));
        self.kept.contains_key(card) || card.origin.parse().is_ok_and(is_name) || self.new_origins.check().is_ok()
    }
}
