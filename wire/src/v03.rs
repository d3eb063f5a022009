//! Writes objects in their A2A 0.3 shape.

use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::{
    Artifact, Content, Json, Message, Part, PushAuthentication, PushConfig, Role, Status, StreamItem, TaskView,
};

/// Serialises the object that it wraps as 0.3.
pub struct V03<'a, T: ?Sized>(pub &'a T);

/// Writes a JSON object. Entries after the `;` are options, left out when `None`.
macro_rules! object {
    ($serializer:expr, $($key:literal: $value:expr),* $(; $($optional_key:literal: $optional:expr),*)?) => {{
        let mut map = $serializer.serialize_map(None)?;
        $(map.serialize_entry($key, &$value)?;)*
        $($(if let Some(value) = &$optional {
            map.serialize_entry($optional_key, value)?;
        })*)?
        map.end()
    }};
}

fn filled<T>(items: &[T]) -> Option<&[T]> {
    (!items.is_empty()).then_some(items)
}

impl<T> Serialize for V03<'_, [T]>
where
    for<'a> V03<'a, T>: Serialize,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(V03))
    }
}

struct File<'a>(&'a Part);

impl Serialize for File<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (bytes, uri) = match &self.0.content {
            Content::Raw(raw) => (Some(raw), None),
            Content::Url(url) => (None, Some(url)),
            Content::Text(_) | Content::Data(_) => (None, None),
        };
        object!(serializer, ; "bytes": bytes, "uri": uri, "mimeType": self.0.media_type, "name": self.0.filename)
    }
}

impl Serialize for V03<'_, Part> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let metadata = &self.0.metadata;
        match &self.0.content {
            Content::Text(text) => object!(serializer, "kind": "text", "text": text; "metadata": metadata),
            Content::Data(data) if data.is_object() => {
                object!(serializer, "kind": "data", "data": data; "metadata": metadata)
            }
            // 0.3 allows only objects as data.
            Content::Data(data) => {
                let wrapped = Json::of(&std::collections::BTreeMap::from([("value", data)]));
                object!(serializer, "kind": "data", "data": wrapped; "metadata": metadata)
            }
            Content::Raw(_) | Content::Url(_) => {
                object!(serializer, "kind": "file", "file": File(self.0); "metadata": metadata)
            }
        }
    }
}

impl Serialize for V03<'_, Message> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let message = self.0;
        object!(serializer,
            "kind": "message", "messageId": message.message_id, "parts": V03(message.parts.as_slice()),
            "role": if message.role == Role::User { "user" } else { "agent" };
            "contextId": message.context_id, "taskId": message.task_id, "metadata": message.metadata,
            "extensions": filled(&message.extensions), "referenceTaskIds": filled(&message.reference_task_ids))
    }
}

impl Serialize for V03<'_, Status> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Status { state, message, timestamp, .. } = self.0;
        object!(serializer, "state": state.short_name(), "timestamp": timestamp; "message": message.as_deref().map(V03))
    }
}

impl Serialize for V03<'_, Artifact> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let artifact = self.0;
        object!(serializer,
            "artifactId": artifact.artifact_id, "parts": V03(artifact.parts.as_slice());
            "name": artifact.name, "description": artifact.description, "metadata": artifact.metadata,
            "extensions": filled(&artifact.extensions))
    }
}

impl Serialize for V03<'_, TaskView> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let task = self.0;
        object!(serializer,
            "kind": "task", "id": task.id, "contextId": task.context_id, "status": V03(&task.status);
            "artifacts": filled(&task.artifacts).map(V03), "history": filled(&task.history).map(V03),
            "metadata": Some(&task.metadata).filter(|metadata| !metadata.is_empty()))
    }
}

impl Serialize for V03<'_, StreamItem> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            StreamItem::Task(task) => V03(task).serialize(serializer),
            StreamItem::Message(message) => V03(message).serialize(serializer),
            StreamItem::StatusUpdate { task_id, context_id, status, metadata, last } => object!(serializer,
                "kind": "status-update", "taskId": task_id, "contextId": context_id, "status": V03(status), "final": last;
                "metadata": metadata),
            StreamItem::ArtifactUpdate { task_id, context_id, update } => object!(serializer,
                "kind": "artifact-update", "taskId": task_id, "contextId": context_id,
                "artifact": V03(&update.artifact), "append": update.append, "lastChunk": update.last_chunk;
                "metadata": update.metadata),
        }
    }
}

impl Serialize for V03<'_, PushAuthentication> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        object!(serializer, "schemes": [&self.0.scheme]; "credentials": self.0.credentials)
    }
}

struct Webhook<'a>(&'a PushConfig);

impl Serialize for Webhook<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let PushConfig { id, url, token, authentication, .. } = self.0;
        object!(serializer, "id": id, "url": url; "token": token, "authentication": authentication.as_ref().map(V03))
    }
}

impl Serialize for V03<'_, PushConfig> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        object!(serializer, "taskId": self.0.task_id, "pushNotificationConfig": Webhook(self.0))
    }
}
