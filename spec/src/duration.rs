use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const MAX_DURATION: std::time::Duration = std::time::Duration::from_secs(36_500 * 86_400);

/// A length of time such as `90s` or `1h30m`. It keeps its spelling, so a manifest reads back as written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration {
    text: String,
    value: std::time::Duration,
}

impl Duration {
    pub(crate) fn seconds(seconds: u64) -> Self {
        let (size, unit) = [(86_400, "d"), (3_600, "h"), (60, "m")]
            .into_iter()
            .find(|(size, _)| seconds.is_multiple_of(*size))
            .unwrap_or((1, "s"));
        Self { text: format!("{}{unit}", seconds / size), value: std::time::Duration::from_secs(seconds) }
    }

    pub fn get(&self) -> std::time::Duration {
        self.value
    }

    pub fn millis(&self) -> i64 {
        i64::try_from(self.value.as_millis()).unwrap_or(i64::MAX)
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match humantime::parse_duration(&text) {
            Ok(value) if !value.is_zero() && value <= MAX_DURATION => Ok(Self { text, value }),
            _ => Err(format!("{text:?} is not a duration above zero and up to 36500d; write it like 30s, 5m or 7d")),
        }
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.text
    }
}

impl std::fmt::Display for Duration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 32, "pattern": "^([1-9][0-9]{0,4}(ms|s|m|h|d))+$"})
    }
}
