//! The agent's listing in a registry, and the DNS record that proves its domain.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problems;
use crate::formats::is_dns_name;

pub const DEFAULT_REGISTRY: &str = "https://api.a2a-registry.org";
/// The prefix of the TXT record's value.
const PROOF_PREFIX: &str = "a2a-registry-verify=";
/// With the prefix, this fits one string of a TXT record.
const MAX_TOKEN_CHARS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Registry {
    /// The base URL of the registry's API. The chart's `publish.registries` must list it.
    pub url: String,
    /// Publishes the TXT record by which the registry verifies your domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
}

impl Default for Registry {
    fn default() -> Self {
        Self { url: DEFAULT_REGISTRY.into(), verification: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// The token from the registry's console, with or without `a2a-registry-verify=`. It is no secret: DNS shows it.
    #[serde(default)]
    #[schemars(!default)]
    pub token: String,
    /// The record's name, as the console shows it, such as `example.com`. It must be in a zone that the chart's
    /// `publish.zones` opens to this namespace.
    #[serde(default)]
    #[schemars(!default)]
    pub record_name: String,
}

impl Verification {
    /// The record's name, in lower case and with no final dot.
    pub fn name(&self) -> String {
        self.record_name.strip_suffix('.').unwrap_or(&self.record_name).to_ascii_lowercase()
    }

    pub fn value(&self) -> String {
        format!("{PROOF_PREFIX}{}", self.bare_token())
    }

    fn bare_token(&self) -> &str {
        let token = self.token.trim();
        token.strip_prefix(PROOF_PREFIX).unwrap_or(token)
    }
}

impl Registry {
    pub(crate) fn check(&self, problems: &mut Problems) {
        problems.http_url("spec.registry.url", &self.url);
        let Some(verification) = &self.verification else { return };
        let token = verification.bare_token();
        let plain = token.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:=+/".contains(c));
        problems.check(
            plain && (1..=MAX_TOKEN_CHARS).contains(&token.len()),
            "spec.registry.verification.token",
            format_args!("must be the console's token: 1 to {MAX_TOKEN_CHARS} letters, digits and - _ . : = + /"),
        );
        problems.check(
            is_dns_name(&verification.name(), "-_"),
            "spec.registry.verification.recordName",
            "must be a full DNS name, for example example.com",
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(token: &str, name: &str) -> Result<(String, String), Vec<String>> {
        let verification = Verification { token: token.into(), record_name: name.into() };
        let mut problems = Problems::default();
        Registry { verification: Some(verification.clone()), ..Registry::default() }.check(&mut problems);
        let paths = |problems: Problems| problems.0.into_iter().map(|problem| problem.path).collect();
        problems.into_result().map(|()| (verification.name(), verification.value())).map_err(paths)
    }

    #[test]
    fn a_record_pasted_from_the_console_is_the_same_record() {
        let record = Ok(("_a2a.example.com".into(), "a2a-registry-verify=Ab1".into()));
        assert_eq!(checked("Ab1", "_a2a.example.com"), record);
        assert_eq!(checked("a2a-registry-verify=Ab1\n", "_A2A.Example.com."), record);
    }

    #[test]
    fn nothing_but_a_token_and_a_name_gets_into_dns() {
        for token in ["", PROOF_PREFIX, "a b", "a\"", "a\\", "é", &"a".repeat(201)] {
            assert_eq!(checked(token, "example.com").unwrap_err(), ["spec.registry.verification.token"]);
        }
        for name in ["", "@", "*.example.com", "a..example.com", "a\\.example.com", "example.com.."] {
            assert_eq!(checked("a", name).unwrap_err(), ["spec.registry.verification.recordName"]);
        }
    }
}
