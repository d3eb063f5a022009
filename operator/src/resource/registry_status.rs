//! `status.registry`: what the operator has done outside the cluster, so that a restart repeats none of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RegistryStatus {
    /// The TXT record that proves the domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<Record>,
    /// The record that the operator added, and removes when no agent needs it. Absent when someone else added it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub managed_record: Option<Record>,
    /// The card's listing in the registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listing: Option<Listing>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Record {
    /// The record's name.
    pub name: String,
    /// The record's text.
    pub value: String,
}

impl std::fmt::Display for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}. TXT \"{}\"", self.name, self.value)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Listing {
    /// The registry's base URL.
    pub registry: String,
    /// The address of the card.
    pub card_url: String,
    /// The digest of the card when the registry last accepted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted_digest: Option<String>,
    /// The registry's id for the listing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The link to the listing, in the registry's API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The time until which the registry asked to be left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<String>,
}
