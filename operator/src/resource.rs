//! The `A2AAgent` as the API server holds it.

use std::borrow::Cow;

use a2a_spec::{API_VERSION, KIND, Manifest, Problem, Problems};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta};
use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::names::PAUSED_ANNOTATION;
use crate::publish::RegistryStatus;
use crate::shallow::{MAX_DEPTH, Shallow};

pub const GROUP: &str = "a2a-operator.dev";
pub const VERSION: &str = "v1alpha1";
pub const PLURAL: &str = "a2aagents";

#[derive(Clone, Debug, Deserialize)]
pub struct A2AAgent {
    #[serde(deserialize_with = "shallow_metadata")]
    pub metadata: ObjectMeta,
    #[serde(default)]
    spec: SpecText,
    #[serde(default)]
    pub status: A2AAgentStatus,
}

/// Kept as JSON text: one unreadable spec then cannot fail a whole list, and a thousand take little memory.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Shallow")]
struct SpecText {
    json: Box<str>,
    too_deep: bool,
}

impl From<Shallow> for SpecText {
    fn from(Shallow { value, was_cut }: Shallow) -> Self {
        Self { json: value.to_string().into(), too_deep: was_cut }
    }
}

/// Its managed fields nest as deep as the spec does.
fn shallow_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    ObjectMeta::deserialize(Shallow::deserialize(deserializer)?.value).map_err(serde::de::Error::custom)
}

/// What the operator last saw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct A2AAgentStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The address to give an A2A client, which finds the Agent Card below it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The JSON-RPC endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// Pods that exist and are not stopping.
    pub replicas: i32,
    /// Pods that take requests.
    pub ready_replicas: i32,
    /// The label selector of the Pods, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The agent's TXT record and its listing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<RegistryStatus>,
    /// `Ready`, and what else is known about the agent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

impl A2AAgentStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }
}

impl A2AAgent {
    /// The validate stage: the same checks that the sidecar makes of its file.
    pub fn manifest(&self) -> Result<Manifest, Problems> {
        let refusal = |message| Problems(vec![Problem { path: "spec".into(), message }]);
        if self.spec.too_deep {
            return Err(refusal(format!("nests deeper than {MAX_DEPTH} levels; look in podTemplate and card")));
        }
        let spec: Value =
            serde_json::from_str(&self.spec.json).map_err(|error| refusal(format!("cannot be read: {error}")))?;
        let metadata = json!({"name": self.metadata.name, "namespace": self.metadata.namespace});
        Manifest::from_value(Value::from_iter([
            ("apiVersion", API_VERSION.into()),
            ("metadata", metadata),
            ("spec", spec),
        ]))
    }

    /// False only if the spec does not have this field. Far cheaper than parsing it.
    pub(crate) fn may_set(&self, field: &str) -> bool {
        self.spec.json.contains(&format!("\"{field}\":"))
    }

    pub(crate) fn keep_only_metadata(&mut self) {
        (self.spec, self.status) = Default::default();
    }

    pub fn is_paused(&self) -> bool {
        self.annotations().get(PAUSED_ANNOTATION).is_some_and(|value| value == "true")
    }
}

impl kube::Resource for A2AAgent {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        KIND.into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        GROUP.into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        VERSION.into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        PLURAL.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use kube::core::WatchEvent;

    use super::*;

    #[test]
    fn a_spec_that_cannot_be_parsed_is_only_that_agents_problem() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(200), "}".repeat(200));
        let reserved_key = |value: Value| json!({"$serde_json::private::RawValue": value}).to_string();
        for template in [deep.clone(), reserved_key(json!(1)), reserved_key(json!(deep))] {
            let metadata = format!(r#"{{"name":"a","managedFields":[{{"fieldsV1":{deep}}}]}}"#);
            let object = format!(r#"{{"metadata":{metadata},"spec":{{"podTemplate":{template}}}}}"#);
            let event = serde_json::from_str(&format!(r#"{{"type":"ADDED","object":{object}}}"#)).unwrap();
            let WatchEvent::<A2AAgent>::Added(agent) = event else { panic!("not the event that was sent") };
            assert_eq!(agent.name_any(), "a");
            assert_eq!(agent.manifest().unwrap_err().0[0].path, "spec");
        }
    }
}
