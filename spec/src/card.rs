use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Problems;

const SCHEME_KINDS: [&str; 5] = [
    "apiKeySecurityScheme",
    "httpAuthSecurityScheme",
    "oauth2SecurityScheme",
    "openIdConnectSecurityScheme",
    "mtlsSecurityScheme",
];

/// What is left out comes from the agent's own card, where it has one, and otherwise from the A2AAgent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Card {
    /// The agent's name for people. The default is the A2AAgent's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What the agent does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The agent's version. The default is the image's tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// What the agent can be asked for. The default is one general skill.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<Skill>,
    /// Who runs the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<Provider>,
    /// Where the agent is documented.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub documentation_url: Option<String>,
    /// The agent's icon.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icon_url: Option<String>,
    /// Replaces the schemes that follow from `auth`: A2A security scheme objects, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "free_objects")]
    pub security_schemes: Option<BTreeMap<String, Map<String, Value>>>,
    /// Replaces the requirements that follow from `auth`. A caller needs to meet any one entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_requirements: Option<Vec<SecurityRequirement>>,
}

fn free_objects(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Skill {
    /// Identifies the skill within the card.
    #[serde(default)]
    #[schemars(!default)]
    pub id: String,
    /// The skill's name for people.
    #[serde(default)]
    #[schemars(!default)]
    pub name: String,
    /// What the skill does.
    #[serde(default)]
    #[schemars(!default)]
    pub description: String,
    /// Keywords. The default is the skill's id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// Requests that the skill handles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// Media types that the skill takes, where they differ from the agent's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_modes: Vec<String>,
    /// Media types that the skill gives, where they differ from the agent's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output_modes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provider {
    /// The organisation's name.
    #[serde(default)]
    #[schemars(!default)]
    pub organization: String,
    /// The organisation's website.
    #[serde(default)]
    #[schemars(!default)]
    pub url: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SecurityRequirement {
    /// Schemes that all apply, by name.
    pub schemes: BTreeMap<String, Scopes>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Scopes {
    /// Scopes needed under the scheme.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub list: Vec<String>,
}

impl Card {
    pub(crate) fn check(&self, problems: &mut Problems) {
        for (field, text) in [("name", &self.name), ("description", &self.description), ("version", &self.version)] {
            let filled = text.as_ref().is_none_or(|text| !text.trim().is_empty());
            problems.check(
                filled,
                format_args!("spec.card.{field}"),
                "must not be empty; leave it out for the default",
            );
        }
        for (field, url) in [("documentationUrl", &self.documentation_url), ("iconUrl", &self.icon_url)] {
            url.as_ref().map(|url| problems.http_url(format_args!("spec.card.{field}"), url));
        }
        if let Some(provider) = &self.provider {
            problems.required("spec.card.provider.organization", &provider.organization, "Example Corp");
            problems.http_url("spec.card.provider.url", &provider.url);
        }
        check_skills("spec.card.skills", &self.skills, problems);
        for (name, scheme) in self.security_schemes.iter().flatten() {
            let valid = scheme.len() == 1 && scheme.iter().all(|(k, v)| SCHEME_KINDS.contains(&&**k) && v.is_object());
            let message = format!("must hold exactly one of {}", SCHEME_KINDS.join(", "));
            problems.check(valid, format_args!("spec.card.securitySchemes.{name}"), message);
        }
    }
}

fn check_skills(path: &str, skills: &[Skill], problems: &mut Problems) {
    let mut ids = std::collections::HashSet::new();
    for (index, skill) in skills.iter().enumerate() {
        problems.required(format_args!("{path}[{index}].id"), &skill.id, "summarise");
        problems.check(ids.insert(&skill.id), format_args!("{path}[{index}].id"), "is used by an earlier skill");
        problems.required(format_args!("{path}[{index}].name"), &skill.name, "Summarise");
        problems.required(format_args!("{path}[{index}].description"), &skill.description, "Shortens a document");
    }
}
