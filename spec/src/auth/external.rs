use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, Problems};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["url"]))]
pub struct External {
    /// Gets a GET with the caller's headers, and answers 200 with `{"subject": "..."}`, 401 or 403.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// The request headers that carry the credential. The service is asked only when one is present.
    pub headers: Vec<String>,
    /// `WWW-Authenticate` values for a 401, such as `Bearer realm="corp"`. The card lists their schemes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub challenges: Vec<String>,
    /// How long the service may take. After that the request is refused.
    pub timeout: Duration,
    /// With the subject, decides who owns a task. The default is the URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub realm: Option<String>,
}

impl Default for External {
    fn default() -> Self {
        Self {
            url: String::new(),
            headers: vec!["Authorization".into()],
            challenges: Vec::new(),
            timeout: Duration::seconds(2),
            realm: None,
        }
    }
}

impl External {
    pub(super) fn check(&self, path: &str, problems: &mut Problems) {
        problems.trusted_url(format_args!("{path}.url"), &self.url);
        problems.required_list(format_args!("{path}.headers"), &self.headers, "[Authorization]");
        for (index, header) in self.headers.iter().enumerate() {
            problems.header_name(format_args!("{path}.headers[{index}]"), header);
        }
        for (index, challenge) in self.challenges.iter().enumerate() {
            let printable = challenge.chars().all(|c| c == ' ' || c.is_ascii_graphic());
            let valid = printable && challenge.starts_with(|c: char| c.is_ascii_alphabetic());
            let message = "must be a scheme with optional parameters, in ASCII, such as Bearer realm=\"corp\"";
            problems.check(valid, format_args!("{path}.challenges[{index}]"), message);
        }
    }
}
