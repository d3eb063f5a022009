//! Field readers for what ProtoJSON allows beyond the canonical form.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Json;

/// Parsed items are many times the size of their text, so a list is cut off while it is read.
const LONGEST_LIST: usize = 4096;

/// `null` reads as the default.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// An empty string reads as unset.
pub fn non_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty()))
}

/// `null` reads as a value.
pub fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

pub fn object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    match Option::<Json>::deserialize(deserializer)? {
        Some(json) if !json.is_object() => Err(D::Error::custom("must be a JSON object")),
        json => Ok(json),
    }
}

/// An integer, bare or quoted.
pub fn integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i32>, D::Error> {
    let Some(json) = Option::<Json>::deserialize(deserializer)? else { return Ok(None) };
    let digits = json.text().trim_matches('"').trim_end_matches(".0");
    digits.parse().map(Some).map_err(|_| D::Error::custom("must be a 32-bit integer"))
}

pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    struct Items<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_unit<E: Error>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::with_capacity(1);
            while let Some(item) = sequence.next_element()? {
                if items.len() == LONGEST_LIST {
                    return Err(A::Error::custom("has too many items"));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    deserializer.deserialize_any(Items(PhantomData))
}

/// Reads an enum by its 1.0 name, its 0.3 name or its number. `None` is the unspecified value.
pub(super) fn named<'de, D: Deserializer<'de>, T: Copy>(
    deserializer: D,
    unspecified: &'static str,
    values: &'static [(T, &'static str, &'static str)],
) -> Result<Option<T>, D::Error> {
    struct Name<T: 'static>(&'static str, &'static [(T, &'static str, &'static str)]);

    impl<T: Copy> Visitor<'_> for Name<T> {
        type Value = Option<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "one of {}", self.1.iter().map(|value| value.1).collect::<Vec<_>>().join(", "))
        }

        fn visit_unit<E: Error>(self) -> Result<Option<T>, E> {
            Ok(None)
        }

        fn visit_str<E: Error>(self, name: &str) -> Result<Option<T>, E> {
            match self.1.iter().find(|value| value.1 == name || value.2 == name) {
                None if name != self.0 && name != "unknown" => Err(self.mismatch()),
                found => Ok(found.map(|value| value.0)),
            }
        }

        fn visit_u64<E: Error>(self, number: u64) -> Result<Option<T>, E> {
            let Some(index) = number.checked_sub(1) else { return Ok(None) };
            let found = usize::try_from(index).ok().and_then(|index| self.1.get(index));
            found.map(|value| Some(value.0)).ok_or_else(|| self.mismatch())
        }
    }

    impl<T: Copy> Name<T> {
        fn mismatch<E: Error>(&self) -> E {
            E::custom(format_args!("must be {}", self as &dyn serde::de::Expected))
        }
    }

    deserializer.deserialize_any(Name(unspecified, values))
}
