use serde::{Deserialize, Serialize};

use super::lenient;

/// Where a task's events are to be posted.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PushConfig {
    #[serde(deserialize_with = "lenient::or_default")]
    pub id: String,
    #[serde(alias = "task_id", deserialize_with = "lenient::or_default")]
    pub task_id: String,
    #[serde(deserialize_with = "lenient::or_default")]
    pub url: String,
    #[serde(deserialize_with = "lenient::non_empty", skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<PushAuthentication>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PushAuthentication {
    #[serde(deserialize_with = "lenient::or_default")]
    pub scheme: String,
    #[serde(deserialize_with = "lenient::non_empty", skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
}

/// The URL, the token and the credentials can each be a secret.
impl std::fmt::Debug for PushConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PushConfig").field("id", &self.id).finish_non_exhaustive()
    }
}
