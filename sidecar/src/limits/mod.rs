//! Bounds on what callers share.

mod allocator;
pub mod budget;
pub mod memory;
pub mod pace;
pub mod quota;
pub mod replies;
