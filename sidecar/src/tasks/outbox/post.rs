//! One POST to a webhook.

use std::time::Duration;

use a2a_wire::PushConfig;
use anyhow::ensure;
use http::header::{AUTHORIZATION, CONTENT_TYPE};

use crate::egress::{self, Guard};

const TIMEOUT: Duration = Duration::from_secs(10);

pub async fn post(guard: &Guard, config: &PushConfig, v03: bool, body: Vec<u8>) -> anyhow::Result<()> {
    let mut request = guard.request(http::Method::POST, config.url.parse()?)?.timeout(TIMEOUT).body(body);
    request = request.header(CONTENT_TYPE, if v03 { "application/json" } else { "application/a2a+json" });
    if let Some((scheme, credentials)) =
        config.authentication.as_ref().and_then(|given| Some((&given.scheme, given.credentials.as_ref()?)))
    {
        request = request.header(AUTHORIZATION, format!("{scheme} {credentials}"));
    }
    if let Some(token) = &config.token {
        // The official SDKs disagree on the name.
        request = request.header("x-a2a-notification-token", token).header("a2a-notification-token", token);
    }
    let status = request.send().await.map_err(egress::without_url)?.status();
    ensure!(status.is_success(), "it answered {status}");
    Ok(())
}
