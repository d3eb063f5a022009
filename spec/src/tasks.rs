//! What callers may send, and how their tasks are kept.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{A2AAgentSpec, Duration, MIB, Problems, parse_network};

const UPLOAD_BYTES: RangeInclusive<u64> = 0..=256 * MIB;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct UploadPolicy {
    /// Largest file, inline or by URL. 0 refuses all files.
    #[schemars(range(min = *UPLOAD_BYTES.start(), max = *UPLOAD_BYTES.end()))]
    pub max_bytes: u64,
    /// Media types that files may have, such as `application/pdf` or `image/*`.
    pub allowed_media_types: Vec<String>,
}

impl Default for UploadPolicy {
    fn default() -> Self {
        Self { max_bytes: 25 * MIB, allowed_media_types: vec!["*/*".into()] }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Contexts {
    /// What happens to a new task while its context has an unfinished one.
    pub when_busy: WhenBusy,
    /// Whether a caller may open a context under an id of their own choosing.
    pub client_chosen_ids: bool,
    /// How long a context is kept after its last task ended.
    pub retention: Duration,
}

impl Default for Contexts {
    fn default() -> Self {
        Self { when_busy: WhenBusy::Refuse, client_chosen_ids: false, retention: Duration::seconds(30 * 86_400) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WhenBusy {
    Refuse,
    Queue,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Egress {
    /// Private host names, addresses or CIDR ranges that file URLs and webhooks may reach.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PushNotifications {
    /// Whether callers may register webhooks.
    pub enabled: bool,
}

pub(crate) fn check(spec: &A2AAgentSpec, problems: &mut Problems) {
    problems.range("spec.uploadPolicy.maxBytes", spec.upload_policy.max_bytes, UPLOAD_BYTES);
    for (index, pattern) in spec.upload_policy.allowed_media_types.iter().enumerate() {
        let token = |part: &str| !part.is_empty() && !part.contains(['/', ';', ' ']);
        let valid = pattern.split_once('/').is_some_and(|(kind, subtype)| token(kind) && token(subtype));
        let path = format_args!("spec.uploadPolicy.allowedMediaTypes[{index}]");
        problems.check(valid, path, "must be a media type such as application/pdf, image/* or */*");
    }
    for (code, template) in &spec.failure_text {
        let unknown = template.split('{').skip(1).filter_map(|rest| rest.split_once('}')).map(|(name, _)| name);
        for name in unknown.filter(|name| !["id", "code", "firstLine"].contains(name)) {
            let message = format_args!("has no {{{name}}}; use {{id}}, {{code}} or {{firstLine}}");
            problems.add(format_args!("spec.failureText.{code}"), message);
        }
    }
    for (index, host) in spec.egress.allowed_hosts.iter().enumerate().filter(|(_, host)| parse_network(host).is_none())
    {
        problems.host(format_args!("spec.egress.allowedHosts[{index}]"), host);
    }
}
