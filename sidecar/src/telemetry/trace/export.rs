//! Sends finished spans to an OTLP/HTTP receiver. One that is slow or away costs spans, never requests.

use std::sync::OnceLock;
use std::time::Duration;

use a2a_spec::Manifest;
use anyhow::Context;
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::otlp::{self, KeyValue, Span};
use crate::egress;
use crate::secrets::{Reloading, Secret, Secrets};
use crate::telemetry::metrics;

const QUEUE_SPANS: usize = 2048;
const BATCH_SPANS: usize = 512;
const BATCH_DELAY: Duration = Duration::from_millis(200);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
const PATH: &str = "/v1/traces";

static EXPORTER: OnceLock<Exporter> = OnceLock::new();

pub(super) struct Exporter {
    queue: mpsc::Sender<Span>,
    sample_percent: u32,
    closing: CancellationToken,
    closed: CancellationToken,
}

impl Exporter {
    pub fn samples(&self) -> bool {
        rand::random_range(0..100) < self.sample_percent
    }

    pub fn offer(&self, span: Span) {
        if self.queue.try_send(span).is_err() {
            metrics::get().spans_dropped.inc();
        }
    }
}

pub(super) fn running() -> Option<&'static Exporter> {
    EXPORTER.get()
}

/// Starts to export, if the manifest asks for it.
pub fn start(manifest: &Manifest, secrets: &Secrets) -> anyhow::Result<()> {
    let Some(tracing) = &manifest.spec.tracing else { return Ok(()) };
    let mut url: Url = tracing.endpoint.parse()?;
    url.set_path(&format!("{}{PATH}", url.path().trim_end_matches('/').trim_end_matches(PATH)));
    let headers = match &tracing.headers_secret_name {
        Some(name) => secrets.watch(name, read_headers).context("spec.tracing.headersSecretName")?,
        None => Reloading::fixed(HeaderMap::new()),
    };
    let resource = vec![
        KeyValue::new("service.name", &manifest.name),
        KeyValue::new("service.namespace", &manifest.namespace),
        KeyValue::new("service.instance.id", &gethostname::gethostname().to_string_lossy()),
    ];
    let (queue, spans) = mpsc::channel(QUEUE_SPANS);
    let (sample_percent, closing, closed) =
        (tracing.sample_percent, CancellationToken::new(), CancellationToken::new());
    let exporter = EXPORTER.get_or_init(|| Exporter { queue, sample_percent, closing, closed });
    tokio::spawn(Collector { url, headers, resource }.feed(spans, exporter));
    Ok(())
}

/// Gives the spans in the queue a last moment to leave.
pub async fn flush() {
    if let Some(exporter) = running() {
        exporter.closing.cancel();
        let _ = timeout(FLUSH_TIMEOUT, exporter.closed.cancelled()).await;
    }
}

fn read_headers(secret: &Secret) -> anyhow::Result<HeaderMap> {
    let header = |(key, value): (&str, &[u8])| {
        let pair = HeaderName::try_from(key).ok().zip(HeaderValue::from_bytes(value).ok());
        let (name, mut value) = pair.with_context(|| format!("key {key} is not an HTTP header of one line"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    secret.entries().map(header).collect()
}

struct Collector {
    url: Url,
    headers: Reloading<HeaderMap>,
    resource: Vec<KeyValue>,
}

impl Collector {
    async fn feed(self, mut spans: mpsc::Receiver<Span>, exporter: &Exporter) {
        let mut failing = false;
        loop {
            let first = tokio::select! {
                biased;
                Some(span) = spans.recv() => span,
                () = exporter.closing.cancelled() => return exporter.closed.cancel(),
            };
            if spans.len() < BATCH_SPANS {
                exporter.closing.run_until_cancelled(sleep(BATCH_DELAY)).await;
            }
            let rest = std::iter::from_fn(|| spans.try_recv().ok());
            let batch: Vec<_> = std::iter::once(first).chain(rest).take(BATCH_SPANS).collect();
            let count = batch.len() as u64;
            let sent = self.send(otlp::encode(&self.resource, batch).into()).await;
            let metrics = metrics::get();
            (if sent.is_ok() { &metrics.spans_exported } else { &metrics.spans_dropped }).inc_by(count);
            match (std::mem::replace(&mut failing, sent.is_err()), sent) {
                (false, Err(error)) => tracing::warn!(error = format!("{error:#}"), "cannot export spans"),
                (true, Ok(())) => tracing::info!("exporting spans again"),
                _ => {}
            }
        }
    }

    async fn send(&self, body: Bytes) -> anyhow::Result<()> {
        let client = egress::trusted_client()?;
        let attempt = || async {
            let request = client.post(self.url.clone()).headers((*self.headers.get()).clone());
            let request = request.header(CONTENT_TYPE, "application/x-protobuf").timeout(REQUEST_TIMEOUT);
            request.body(body.clone()).send().await?.error_for_status()
        };
        // The statuses that OTLP calls retryable.
        let passing = |error: &reqwest::Error| error.status().is_none_or(|it| matches!(it.as_u16(), 429 | 502..=504));
        let sent = attempt.retry(ExponentialBuilder::new().with_max_times(3)).when(passing).await;
        let status = sent.map_err(egress::without_url)?.status();
        anyhow::ensure!(status.is_success(), "the receiver answered {status}");
        Ok(())
    }
}
