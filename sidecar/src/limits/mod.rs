//! Bounds on what callers share.

pub mod budget;
pub mod pace;
pub mod quota;
pub mod replies;
