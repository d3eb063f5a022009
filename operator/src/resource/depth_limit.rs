//! A JSON reader that truncates deep nesting instead of failing.
//!
//! serde_json's own readers fail on deep nesting and on a key that serde_json reserves. Within a list or a
//! watch, that would let one object hide all the others.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

pub const MAX_DEPTH: usize = 64;

/// A value with `null` in place of whatever nests deeper than [`MAX_DEPTH`].
pub struct DepthLimited {
    pub value: Value,
    pub truncated: bool,
}

impl<'de> Deserialize<'de> for DepthLimited {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut truncated = false;
        let value = Level { left: MAX_DEPTH, truncated: &mut truncated }.deserialize(deserializer)?;
        Ok(Self { value, truncated })
    }
}

struct Level<'a> {
    left: usize,
    truncated: &'a mut bool,
}

impl Level<'_> {
    fn below(&mut self) -> Level<'_> {
        Level { left: self.left - 1, truncated: self.truncated }
    }
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.left > 0 {
            return deserializer.deserialize_any(self);
        }
        *self.truncated = true;
        IgnoredAny::deserialize(deserializer).map(|_| Value::Null)
    }
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self.below()).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = fields.next_key()? {
            object.insert(key, fields.next_value_seed(self.below())?);
        }
        Ok(object.into())
    }
}
