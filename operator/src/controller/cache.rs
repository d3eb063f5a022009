//! Keeps a few hundred bytes about each watched object, in place of the object.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::ResourceExt;
use kube::api::DynamicObject;
use parking_lot::Mutex;
use serde::Deserialize;

use super::drift::OwnedFields;
use crate::names::{AGENT_ANNOTATION, APPLIED_ANNOTATION, MANAGED_BY_LABEL, MANAGER};
use crate::status::{PodState, Progress};

/// A namespace and a name.
pub type Key = (String, String);

pub fn key_of(object: &impl ResourceExt) -> Key {
    (object.namespace().unwrap_or_default(), object.name_any())
}

pub struct Cache<T>(Mutex<BTreeMap<Key, Arc<T>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Cache<T> {
    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        self.0.lock().get(key).cloned()
    }

    pub fn starting_with(&self, namespace: &str, prefix: &str) -> Vec<Arc<T>> {
        let entries = self.0.lock();
        let from = entries.range((namespace.to_owned(), prefix.to_owned())..);
        from.take_while(|(key, _)| key.0 == namespace && key.1.starts_with(prefix)).map(|(_, v)| v.clone()).collect()
    }

    pub fn insert(&self, key: Key, value: T) -> Arc<T> {
        let value = Arc::new(value);
        self.0.lock().insert(key, value.clone());
        value
    }

    pub fn remove(&self, key: &Key) {
        self.0.lock().remove(key);
    }

    /// Removes and returns the entries that `unwanted` picks.
    pub fn take(&self, mut unwanted: impl FnMut(&Key, &T) -> bool) -> Vec<(Key, Arc<T>)> {
        self.0.lock().extract_if(.., |key, value| unwanted(key, value)).collect()
    }
}

/// What is cached of a watched object.
pub trait Summary: From<DynamicObject> + Send + Sync {
    fn agent(&self) -> Option<String>;

    /// Whether this is the answer to a write that a watch, now reporting `_other`, has yet to reach.
    fn is_ahead_of(&self, _other: &Self) -> bool {
        false
    }
}

impl Summary for PodState {
    fn agent(&self) -> Option<String> {
        self.agent.clone()
    }
}

impl Summary for Live {
    fn agent(&self) -> Option<String> {
        self.agent.clone()
    }

    /// Going back to the last rollout's finished status would make a new generation look ready.
    fn is_ahead_of(&self, other: &Self) -> bool {
        self.uid == other.uid && self.progress.generation > other.progress.generation
    }
}

/// What the operator knows of a child in the cluster.
pub struct Live {
    pub uid: Option<String>,
    /// The agent that the operator made it for.
    pub agent: Option<String>,
    /// The uid of its controlling owner.
    pub controller: Option<String>,
    pub deleting: bool,
    pub applied_digest: Option<String>,
    pub owned_fields: OwnedFields,
    pub progress: Progress,
}

impl From<DynamicObject> for Live {
    fn from(object: DynamicObject) -> Self {
        let managed = object.labels().get(MANAGED_BY_LABEL).is_some_and(|manager| manager == MANAGER);
        let controller = object.owner_references().iter().find(|owner| owner.controller == Some(true));
        let progress = object.data.get("status").and_then(|status| Progress::deserialize(status).ok());
        Self {
            uid: object.uid(),
            agent: object.annotations().get(AGENT_ANNOTATION).filter(|_| managed).cloned(),
            controller: controller.map(|owner| owner.uid.clone()),
            deleting: object.metadata.deletion_timestamp.is_some(),
            applied_digest: object.annotations().get(APPLIED_ANNOTATION).cloned(),
            owned_fields: OwnedFields::of(&object.metadata),
            progress: Progress { generation: object.metadata.generation, ..progress.unwrap_or_default() },
        }
    }
}
