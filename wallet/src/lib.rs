//! A buyer's side of x402: choose a way to pay from an offer, and sign for it. No I/O, and no gas.
//!
//! [`Price::choose`] and [`Wallet::pay`] are apart, so that a caller can show or reserve the amount in between.

mod price;
mod signing;

pub use price::{Price, Unaffordable, Usdc};
pub use signing::{InvalidKey, Wallet};
