//! `uploadPolicy`, and downloading the files that callers name by URL.

use std::sync::Arc;
use std::time::Duration;

use a2a_spec::{A2AAgentSpec, UploadPolicy};
use anyhow::{Context, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{CONTENT_TYPE, LOCATION};
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;
use wildmatch::WildMatch;

use crate::egress::{self, Guard};
use crate::limits::budget::{Budget, Permit};
use crate::machine::Task;
use a2a_wire::{Content, Error, ErrorKind, Message, Part};

/// For all the files of one turn.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);
const WAIT_FOR_ROOM: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 5;

pub struct Uploads {
    policy: UploadPolicy,
    /// What a turn's files may come to in all, as for inline ones.
    max_total_bytes: u64,
    guard: Guard,
    /// Apart from the turns' own, which a slow host would otherwise hold up.
    memory: Budget,
}

fn is_url(part: &Part) -> bool {
    matches!(part.content, Content::Url(_))
}

impl Uploads {
    pub(super) fn new(spec: &A2AAgentSpec) -> Self {
        let guard = Guard::new(&spec.egress.allowed_hosts);
        Self {
            policy: spec.upload_policy.clone(),
            max_total_bytes: spec.max_body_bytes() / 4 * 3,
            guard,
            memory: Budget::new(spec.limits.max_bytes_in_flight / 2),
        }
    }

    fn allows(&self, media_type: &str) -> bool {
        let Ok(media_type) = media_type.parse::<mime::Mime>() else { return false };
        let matches = |pattern: &String| WildMatch::new_case_insensitive(pattern).matches(media_type.essence_str());
        self.policy.max_bytes > 0 && self.policy.allowed_media_types.iter().any(matches)
    }

    /// Refuses what can be judged before any download.
    pub fn check(&self, part: &Part, field: impl Fn() -> String) -> Result<(), Error> {
        let media_type = match &part.content {
            Content::Text(_) | Content::Data(_) => return Ok(()),
            Content::Raw(base64) if base64.trim_end_matches('=').len() as u64 * 3 / 4 > self.policy.max_bytes => {
                return Err(Error::invalid(
                    field() + ".raw",
                    format!("the file is larger than {} bytes", self.policy.max_bytes),
                ));
            }
            Content::Raw(_) => Some(part.file_type()),
            Content::Url(url) if !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) => {
                return Err(Error::invalid(field() + ".url", "must be an http or https URL"));
            }
            Content::Url(_) => part.media_type.as_deref(),
        };
        match media_type.filter(|media_type| !self.allows(media_type)) {
            Some(refused) => {
                let allowed =
                    if self.policy.max_bytes == 0 { String::new() } else { self.policy.allowed_media_types.join(", ") };
                Err(Error::new(
                    ErrorKind::ContentType,
                    format!("{}: this agent takes files of [{allowed}], not {refused}", field()),
                ))
            }
            None => Ok(()),
        }
    }

    /// Most bytes that the message's downloads can take in memory.
    pub fn download_bound(&self, message: &Message) -> u64 {
        self.bound(message.parts.iter().filter(|part| is_url(part)).count())
    }

    fn bound(&self, urls: usize) -> u64 {
        (urls as u64 * self.policy.max_bytes).min(self.max_total_bytes) / 3 * 4
    }

    /// Replaces each URL part by its bytes, or by a note that says why not. The permit covers those bytes.
    pub(super) async fn download_into(&self, task: &Task, mut parts: Vec<&mut Part>) -> Permit {
        parts.retain(|part| is_url(part));
        let (bound, mut room) = (self.bound(parts.len()), self.max_total_bytes);
        let (mut deadline, mut permit) = (Instant::now() + DOWNLOAD_TIMEOUT, Permit::default());
        let mut left = parts.len();
        for part in parts {
            let Content::Url(url) = &part.content else { continue };
            left -= 1;
            let download = async {
                let opened = timeout_at(deadline, self.open(url, part.media_type.as_deref())).await;
                let (response, media_type) = opened.context("it took too long")??;
                let limit = room.min(self.policy.max_bytes);
                // Taken once, and only now, so that a host that never answers holds none of it.
                if !permit.is_held() {
                    let needed = response
                        .content_length()
                        .filter(|_| left == 0)
                        .map_or(bound, |length| length.min(limit) / 3 * 4);
                    let began = Instant::now();
                    let taken = timeout(WAIT_FOR_ROOM, self.memory.take(&task.caller.owner, needed)).await;
                    permit = taken.context("too many large files are being downloaded")?;
                    deadline += began.elapsed();
                }
                let bytes = timeout_at(deadline, egress::read_limited(response, limit)).await;
                anyhow::Ok((bytes.context("it took too long")??, media_type))
            };
            match Box::pin(download).await {
                Ok((bytes, media_type)) => {
                    room -= bytes.len() as u64;
                    part.content = Content::Raw(Arc::new(STANDARD.encode(bytes)));
                    part.media_type = Some(media_type);
                }
                Err(error) => {
                    tracing::info!(task_id = task.id, error = format!("{error:#}"), "a file was not accepted");
                    // Only the outermost reason: the causes would tell the caller about our network.
                    let name = part.filename.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
                    *part = Part::text(format!("[The attached file{name} was not accepted: {error}.]"));
                }
            }
        }
        permit
    }

    /// The response that holds the file, and the file's type.
    async fn open(&self, url: &str, declared: Option<&str>) -> anyhow::Result<(reqwest::Response, String)> {
        const FAILED: &str = "it could not be downloaded";
        let mut url = Url::parse(url)?;
        for _ in 0..=MAX_REDIRECTS {
            let request = self.guard.request(http::Method::GET, url.clone()).context(FAILED)?;
            let response = request.send().await.map_err(egress::without_url).context(FAILED)?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if let Some(location) = header(LOCATION).filter(|_| response.status().is_redirection()) {
                url = url.join(location).context(FAILED)?;
                continue;
            }
            ensure!(response.status().is_success(), "its server answered {}", response.status());
            // Object stores serve anything as octet-stream, which says nothing against the declared type.
            let served = header(CONTENT_TYPE).and_then(|served| served.parse::<mime::Mime>().ok());
            let served = served
                .filter(|served| served.subtype() != mime::OCTET_STREAM)
                .map(|served| served.essence_str().to_owned());
            let media_type =
                served.or(declared.map(String::from)).unwrap_or_else(|| mime::APPLICATION_OCTET_STREAM.to_string());
            ensure!(self.allows(&media_type), "its type, {media_type}, is not allowed");
            return Ok((response, media_type));
        }
        bail!("it redirects too often")
    }
}
