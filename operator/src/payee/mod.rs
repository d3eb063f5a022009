//! Keeps one authorization from buying a task at two agents. Pure.
//!
//! An authorization names a chain, a token, a recipient and an amount, but no agent. Agents that share a store claim
//! it there. Of agents that do not, only one may accept such terms.

mod decision;
mod role;
mod store;
mod terms;
#[cfg(test)]
mod tests;

pub use self::decision::{Clash, Contender, Decision, decide};
pub use self::role::{Role, Running};
pub use self::store::StoreId;
pub use self::terms::{Payee, Terms};
