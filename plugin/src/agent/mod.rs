//! An A2A 1.0 client over JSON-RPC, for an agent in the cluster or at a URL.

mod client;
mod credentials;
mod message;
mod route;
mod task;

pub use self::client::{Access, Client, Refusal};
pub use self::message::{Draft, attachment};
pub use self::route::{RESOURCE, Route, Target, Trust};
pub use self::task::{State, Task, describe_parts};
