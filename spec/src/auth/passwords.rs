//! Strategies that compare a credential with the values in a Secret.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApiKey {
    /// A Secret in which each key is a caller's name and its value is their API key. Several API keys, one a
    /// line, are all valid.
    #[serde(default)]
    #[schemars(!default)]
    pub secret_name: String,
    /// The header that carries the key.
    #[serde(default = "default_header")]
    pub header: String,
    /// With the caller's name, decides who owns a task. The default is the Secret's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub realm: Option<String>,
}

fn default_header() -> String {
    "X-API-Key".into()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Basic {
    /// A Secret in which each key is a user name and its value is the password. Several passwords, one a line,
    /// are all valid.
    #[serde(default)]
    #[schemars(!default)]
    pub secret_name: String,
    /// With the user name, decides who owns a task. The default is the Secret's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub realm: Option<String>,
}

/// The credentials in one value of such a Secret: its lines, without blank ones and comments.
pub fn credential_lines(value: &str) -> impl Iterator<Item = &str> {
    // A lone password may start with #.
    let is_comment = |line: &str| line.starts_with("# ") || line.starts_with('#') && value.contains(['\r', '\n']);
    value.split(['\r', '\n']).filter(move |line| !line.trim().is_empty() && !is_comment(line.trim_start()))
}
