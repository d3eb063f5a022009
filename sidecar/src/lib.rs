//! An A2A server in front of an unchanged agent.
//!
//! A request flows `edge` → `auth` → `binding` → `tasks` → `turn`, and imports run the same way. `tasks`
//! drives the pure `machine` and keeps its results in the `store`. `wire` holds the types that all share.

mod admin;
mod auth;
mod binding;
mod budget;
mod card;
pub mod cli;
mod edge;
mod egress;
#[doc(hidden)]
pub mod fuzzing;
mod ids;
mod machine;
mod metrics;
mod payments;
mod quota;
mod secrets;
mod store;
mod tasks;
mod trace;
mod turn;
mod wire;
