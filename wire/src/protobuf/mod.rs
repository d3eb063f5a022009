//! Translates between protobuf and its JSON form, guided by a [`schema`].
//!
//! gRPC thereby shares the readers, checks and writers of the JSON bindings. Neither direction builds a tree,
//! so memory follows the size of the message, whatever its shape.

mod read;
pub mod schema;
mod write;

pub use read::to_json;
pub use write::from_json;

/// A message type: its fields' numbers, JSON names and kinds.
pub struct Type(pub &'static [(u32, &'static str, Kind)]);

pub enum Kind {
    String,
    Bytes,
    Bool,
    Int,
    /// The names of the values from 1 up.
    Enum(&'static [&'static str]),
    Timestamp,
    /// Any JSON object.
    Struct,
    /// Any JSON value.
    Value,
    Message(&'static Type),
    /// Sent even when it has its default value.
    Optional(&'static Kind),
    List(&'static Kind),
    /// Keyed by strings.
    Map(&'static Kind),
    /// A `google.protobuf.Any` that holds one of these, by type URL. Only written.
    Any(&'static [(&'static str, &'static Type)]),
}

/// The members of `google.protobuf.Value`.
mod value {
    pub const NULL: u32 = 1;
    pub const NUMBER: u32 = 2;
    pub const STRING: u32 = 3;
    pub const BOOL: u32 = 4;
    pub const STRUCT: u32 = 5;
    pub const LIST: u32 = 6;
}
