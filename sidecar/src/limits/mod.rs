//! Bounds on what callers share.

pub mod budget;
pub mod quota;
