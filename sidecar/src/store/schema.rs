//! The stored format and its migrations. A released migration is never edited; the next one is added.

use super::{Access, Result, StoreError};

const MIGRATIONS: [&str; 1] = [include_str!("migrations/1.sql")];

pub const FORMAT: i64 = MIGRATIONS.len() as i64;

/// The SQL that brings a store from format `found` to [`FORMAT`], if it is behind.
pub fn upgrade(found: i64, access: Access, id_type: &str) -> Result<Option<String>> {
    match usize::try_from(found).ok().and_then(|found| MIGRATIONS.get(found..)) {
        None => Err(StoreError::Unusable(format!(
            "the store has format {found}, and this sidecar reads up to {FORMAT}; it was left untouched. Run the newer sidecar that wrote it"
        ))),
        Some([]) => Ok(None),
        Some(_) if access == Access::ReadOnly => Err(StoreError::Unusable(format!(
            "the store has format {found}; start this sidecar on it once to bring it to {FORMAT}"
        ))),
        Some(missing) => Ok(Some(missing.concat().replace("{id}", id_type))),
    }
}
