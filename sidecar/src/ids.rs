//! Identifiers and digests.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{Context, SHA256};

use crate::clock;
use a2a_wire::Time;

/// The time first, which keeps indexes cheap to write, then 128 random bits, since an id can be a capability.
pub fn mint() -> String {
    format!("{}{:032x}", prefix(clock::now()), rand::random::<u128>())
}

/// Sorts after every id minted before `time`.
pub fn prefix(time: Time) -> String {
    format!("{:012x}", time.0.max(0))
}

/// 128 bits of SHA-256 over the pieces, which cannot run into each other.
pub fn digest<Piece: AsRef<[u8]>>(pieces: impl IntoIterator<Item = Piece>) -> String {
    let mut hash = Context::new(&SHA256);
    for piece in pieces {
        hash.update(&(piece.as_ref().len() as u64).to_be_bytes());
        hash.update(piece.as_ref());
    }
    URL_SAFE_NO_PAD.encode(hash.finish().as_ref().get(..16).unwrap_or_default())
}
