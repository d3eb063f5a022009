//! Bounds on what callers share.

mod allocator;
pub mod budget;
pub mod memory;
mod pace;
pub mod quota;
pub mod replies;
