//! JSON-RPC calls and streams.

use anyhow::{Context, bail, ensure};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Response, StatusCode};
use serde_json::{Value, json};
use sse_stream::SseStream;
use url::Url;

use super::credentials::Credentials;
use super::{Route, Task, Trust};
use crate::http::{self, Fields};
use crate::kubectl::Kubectl;

const INVALID_PARAMS: i64 = -32602;
const HOW_TO_SIGN_IN: &str = "Give a credential with --caller, --secret, --api-key, --bearer or --basic";

/// Which agent to call, and as whom.
#[derive(clap::Args)]
pub struct Access {
    /// An A2AAgent's name, or a URL.
    pub agent: String,
    /// The JSON-RPC endpoint of an agent named by URL, in place of the one in its card.
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    #[command(flatten)]
    pub trust: Trust,
    #[command(flatten)]
    credentials: Credentials,
}

/// The agent's answer that it will not do what was asked.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: i64,
    pub status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn is_about_input(&self) -> bool {
        self.code == INVALID_PARAMS
    }

    /// Whether the same call may well fail again.
    pub fn is_lasting(error: &anyhow::Error) -> bool {
        error.downcast_ref::<Self>().is_some_and(|it| !matches!(it.status.as_u16(), 429 | 502..=504))
    }
}

pub struct Client {
    pub route: Route,
    pub card: Value,
    endpoint: Url,
    /// Whether the route's origin replaces the endpoint's.
    by_route: bool,
    tenant: Option<Value>,
    headers: HeaderMap,
}

impl Client {
    pub async fn connect(access: &Access, kubectl: &Kubectl) -> anyhow::Result<Self> {
        let route = Route::open(&access.agent, &access.trust, kubectl).await?;
        let card = route.card().await?;
        Self::over(route, card, access, kubectl).await
    }

    pub async fn over(route: Route, card: Value, access: &Access, kubectl: &Kubectl) -> anyhow::Result<Self> {
        let headers = access.credentials.headers(&card, route.object.as_ref(), kubectl).await?;
        let speaks =
            |it: &&Value| it.text("/protocolBinding") == "JSONRPC" && it.text("/protocolVersion").starts_with("1.");
        let interface = card.list("/supportedInterfaces").iter().find(speaks);
        let named = access.endpoint.as_deref().or(interface.map(|it| it.text("/url")));
        let endpoint = http::parse_url(named.context("the agent's card offers no JSON-RPC interface of A2A 1.0")?)?;
        // Through a tunnel, ours or the user's, the card still names the public address.
        let by_route = route.object.is_some() || access.endpoint.is_none() && http::is_loopback(&route.url);
        let chosen = by_route || access.endpoint.is_some() || endpoint.origin() == route.url.origin();
        ensure!(
            chosen || headers.is_empty(),
            "the card sends callers to another origin; to give it your credentials, add --endpoint {endpoint}"
        );
        let tenant = interface.and_then(|it| it.get("tenant")).cloned();
        Ok(Self { route, card, endpoint, by_route, tenant, headers })
    }

    pub fn has_credentials(&self) -> bool {
        !self.headers.is_empty()
    }

    pub async fn call(&mut self, method: &str, params: Value) -> anyhow::Result<Value> {
        let call = async { result_of(self.post(method, params).await?).await };
        tokio::time::timeout(http::TIMEOUT, call).await.with_context(|| format!("the agent did not answer {method}"))?
    }

    pub async fn task(&mut self, method: &str, id: &str) -> anyhow::Result<Task> {
        self.call(method, json!({"id": id})).await.map(Task::from)
    }

    /// Sends a message, and gives what follows as stream events. An agent that cannot stream gives just one.
    pub async fn send(&mut self, message: Value) -> anyhow::Result<BoxStream<'static, anyhow::Result<Value>>> {
        if self.card.at("/capabilities/streaming") != true {
            return Ok(stream::iter([Ok(self.start(message).await?)]).boxed());
        }
        let response = self.post("SendStreamingMessage", json!({"message": message})).await?;
        if !response.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream")) {
            return Ok(stream::iter([Ok(result_of(response).await?)]).boxed());
        }
        let events = SseStream::from_bytes_stream(response.bytes_stream()).filter_map(async |event| match event {
            Ok(event) => event.data.map(|data| open(serde_json::from_str(&data)?, StatusCode::OK)),
            Err(_) => Some(Err(anyhow::anyhow!("the stream broke off"))),
        });
        Ok(events.boxed())
    }

    /// Sends a message without waiting for the work.
    pub async fn start(&mut self, message: Value) -> anyhow::Result<Value> {
        self.call("SendMessage", json!({"message": message, "configuration": {"returnImmediately": true}})).await
    }

    async fn post(&mut self, method: &str, mut params: Value) -> anyhow::Result<Response> {
        if let Some(params) = params.as_object_mut() {
            params.retain(|_, value| !value.is_null());
            params.extend(self.tenant.clone().map(|tenant| ("tenant".to_owned(), tenant)));
        }
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        match self.post_once(&body).await {
            // A port-forward learns that its Pod is gone only by failing. The message id makes a repeat harmless.
            Err(_) if self.route.reset() => self.post_once(&body).await,
            sent => sent,
        }
    }

    async fn post_once(&mut self, body: &Value) -> anyhow::Result<Response> {
        self.route.keep_open().await?;
        let mut url = if self.by_route { self.route.url.clone() } else { self.endpoint.clone() };
        url.set_path(self.endpoint.path());
        url.set_query(self.endpoint.query());
        let mut request = self.route.http.post(url).header("A2A-Version", "1.0").headers(self.headers.clone());
        // We cannot pay, but we can show that a task wants payment, and its offer.
        let mut declared = self.card.list("/capabilities/extensions").iter().map(|it| it.text("/uri"));
        if let Some(x402) = declared.find(|uri| uri.contains("/a2a-x402/")) {
            request = request.header("A2A-Extensions", x402);
        }
        http::send(request.json(body)).await
    }
}

async fn result_of(response: Response) -> anyhow::Result<Value> {
    let status = response.status();
    open(http::json(response).await?, status)
}

fn open(mut envelope: Value, status: StatusCode) -> anyhow::Result<Value> {
    if let Some(result) = envelope.get_mut("result").filter(|_| status.is_success()) {
        return Ok(result.take());
    }
    let mut message = match envelope.text("/error/message") {
        "" if status.is_success() => bail!("the agent's answer is not JSON-RPC"),
        "" => format!("the agent answered {status}"),
        given => given.to_owned(),
    };
    if status == StatusCode::UNAUTHORIZED {
        message = format!("{}. {HOW_TO_SIGN_IN}", message.trim_end_matches('.'));
    }
    Err(Refusal { code: envelope.at("/error/code").as_i64().unwrap_or_default(), status, message }.into())
}
