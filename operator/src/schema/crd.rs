//! The CustomResourceDefinition.

use a2a_spec::KIND;
use serde_json::{Value, json};

use super::open_api::{open_api_schema, without_defaults};
use crate::resource::{GROUP, PLURAL, VERSION};

/// The CustomResourceDefinition, as YAML.
pub fn crd() -> anyhow::Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    let yaml = serde_saphyr::to_string_with_options(&definition()?, options)?;
    Ok(format!("# Generated from the types in spec/ by `make generate`. Do not edit.\n{yaml}"))
}

pub fn definition() -> anyhow::Result<Value> {
    let ready = |field: &str| format!(".status.conditions[?(@.type==\"Ready\")].{field}");
    Ok(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{PLURAL}.{GROUP}"),
            // Deleting the CRD would delete every agent.
            "annotations": {"helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false,Delete=false"},
        },
        "spec": {
            "group": GROUP,
            "names": {"kind": KIND, "plural": PLURAL, "singular": "a2aagent", "shortNames": ["a2a"]},
            "scope": "Namespaced",
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "additionalPrinterColumns": [
                    {"name": "Ready", "type": "string", "jsonPath": ready("status")},
                    {"name": "Reason", "type": "string", "jsonPath": ready("reason")},
                    {"name": "URL", "type": "string", "jsonPath": ".status.url"},
                    {"name": "Replicas", "type": "integer", "jsonPath": ".status.readyReplicas"},
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                    {"name": "Message", "type": "string", "jsonPath": ready("message"), "priority": 1},
                ],
                "subresources": {
                    "status": {},
                    "scale": {
                        "specReplicasPath": ".spec.replicas",
                        "statusReplicasPath": ".status.replicas",
                        "labelSelectorPath": ".status.selector",
                    },
                },
                "schema": {"openAPIV3Schema": without_defaults(open_api_schema()?)?},
            }],
        },
    }))
}
