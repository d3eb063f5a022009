//! Where the sidecar sends its spans.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problems;

const PERCENT: RangeInclusive<u32> = 0..=100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["endpoint"]))]
pub struct Tracing {
    /// An OTLP/HTTP receiver, such as `http://collector.monitoring.svc:4318`. `/v1/traces` is added unless the
    /// path ends in it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub endpoint: String,
    /// The share of requests without a `traceparent` that are traced. One that has it follows its sampled flag.
    #[schemars(range(min = *PERCENT.start(), max = *PERCENT.end()))]
    pub sample_percent: u32,
    /// A Secret in which each key is the name of a header to send to the receiver, such as `Authorization`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headers_secret_name: Option<String>,
}

impl Default for Tracing {
    fn default() -> Self {
        Self { endpoint: String::new(), sample_percent: 100, headers_secret_name: None }
    }
}

impl Tracing {
    pub(crate) fn check(&self, problems: &mut Problems) {
        problems.http_url("spec.tracing.endpoint", &self.endpoint);
        problems.range("spec.tracing.samplePercent", self.sample_percent, PERCENT);
        if let Some(name) = &self.headers_secret_name {
            problems.secret_name("spec.tracing.headersSecretName", name);
            problems.trusted_url("spec.tracing.endpoint", &self.endpoint);
        }
    }
}
