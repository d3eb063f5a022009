//! JSON-RPC calls to the agent, in the version that it speaks.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::discovery::Endpoint;
use crate::machine::{Failure, FailureCode};
use crate::turn::frames::Events;
use crate::turn::localhost::{EVENT_STREAM, JSON};
use crate::turn::request::Facts;
use crate::turn::{Agent, Result, bad_response, excerpt};
use a2a_wire::v03::V03;
use a2a_wire::{Artifact, ArtifactUpdate, ErrorKind, Json, Message, State, lenient};

const FACTS_KEY: &str = "a2a-operator.dev/turn";

/// One thing that the agent said.
pub enum Item {
    /// A whole task, or a status update, which has no artifacts.
    Task(TheirTask),
    Status(TheirTask),
    Artifact(ArtifactUpdate),
    Message(Message),
    TaskNotFound,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TheirTask {
    #[serde(alias = "taskId", alias = "task_id")]
    pub id: String,
    #[serde(default, alias = "context_id", deserialize_with = "lenient::non_empty")]
    pub context_id: Option<String>,
    pub status: TheirStatus,
    #[serde(default, deserialize_with = "lenient::list")]
    pub artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
pub struct TheirStatus {
    #[serde(default)]
    pub state: State,
    pub message: Option<Message>,
}

impl TheirTask {
    pub fn is_paused(&self) -> bool {
        self.status.state.is_at_rest() && !self.status.state.is_terminal()
    }
}

pub struct Call<'a> {
    pub agent: &'a Agent,
    pub endpoint: &'a Endpoint,
    pub headers: HeaderMap,
}

pub enum Replies {
    Stream(Box<Events>),
    One(Option<String>),
}

fn envelope(method: &str, params: impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Request<'a, Params> {
        jsonrpc: &'static str,
        id: u8,
        method: &'a str,
        params: Params,
    }
    a2a_wire::to_vec(&Request { jsonrpc: "2.0", id: 1, method, params })
}

impl Call<'_> {
    pub fn send_request(&self, message: &Message, facts: &Facts<'_>, resumed: bool) -> Vec<u8> {
        #[derive(Serialize)]
        struct Params<'a, M> {
            message: M,
            configuration: Value,
            metadata: BTreeMap<&'static str, &'a Facts<'a>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            tenant: Option<&'a str>,
        }
        let (metadata, streaming) = (BTreeMap::from([(FACTS_KEY, facts)]), self.endpoint.streaming);
        // Returning at once gives the task's id early. On a resume it would give the old question back.
        let blocking = streaming || resumed;
        if self.endpoint.v03 {
            let params =
                Params { message: V03(message), configuration: json!({"blocking": blocking}), metadata, tenant: None };
            envelope(if streaming { "message/stream" } else { "message/send" }, params)
        } else {
            let params = Params {
                message,
                configuration: json!({"returnImmediately": !blocking}),
                metadata,
                tenant: self.endpoint.tenant.as_deref(),
            };
            envelope(if streaming { "SendStreamingMessage" } else { "SendMessage" }, params)
        }
    }

    pub async fn send(&self, body: Vec<u8>) -> Result<Replies> {
        self.post(if self.endpoint.streaming { EVENT_STREAM } else { JSON }, body).await
    }

    pub async fn get_task(&self, id: &str) -> Result<Item> {
        self.about_task(if self.endpoint.v03 { "tasks/get" } else { "GetTask" }, id).await
    }

    pub async fn cancel_task(&self, id: &str) -> Result<Item> {
        self.about_task(if self.endpoint.v03 { "tasks/cancel" } else { "CancelTask" }, id).await
    }

    async fn about_task(&self, method: &str, id: &str) -> Result<Item> {
        let tenant = self.endpoint.tenant.as_deref().map(|tenant| ("tenant", tenant));
        let params: BTreeMap<_, _> = [("id", id)].into_iter().chain(tenant).collect();
        let item = self.post(JSON, envelope(method, params)).await?.next().await?;
        item.ok_or_else(|| bad_response(format_args!("{method} got an empty reply")))
    }

    async fn post(&self, accept: &'static str, body: Vec<u8>) -> Result<Replies> {
        let mut headers = self.headers.clone();
        if !self.endpoint.v03 {
            headers.insert("a2a-version", HeaderValue::from_static("1.0"));
        } else if let Some(extensions) = headers.remove("a2a-extensions") {
            headers.insert("x-a2a-extensions", extensions);
        }
        let response = self.agent.http.post(&self.endpoint.path, accept, headers, body).await?;
        Ok(if response.is_event_stream() {
            Replies::Stream(Box::new(response.events().await?))
        } else {
            Replies::One(Some(response.text().await?))
        })
    }
}

impl Replies {
    pub async fn next(&mut self) -> Result<Option<Item>> {
        let data = match self {
            Self::Stream(events) => events.next().await?,
            Self::One(reply) => reply.take(),
        };
        data.as_deref().map(parse).transpose()
    }

    /// Some agents keep a paused task's stream open, so only a finished one's end is waited for.
    pub async fn finish(self, ends: bool) {
        if let (Self::Stream(events), true) = (self, ends) {
            events.finish().await;
        }
    }
}

pub fn parse(data: &str) -> Result<Item> {
    #[derive(Deserialize)]
    struct Response {
        result: Option<Json>,
        error: Option<RpcError>,
    }
    #[derive(Deserialize)]
    struct RpcError {
        code: i32,
        message: Option<String>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Tagged {
        kind: Option<String>,
        task: Option<TheirTask>,
        message: Option<Message>,
        #[serde(alias = "status_update")]
        status_update: Option<TheirTask>,
        #[serde(alias = "artifact_update")]
        artifact_update: Option<ArtifactUpdate>,
    }
    let unreadable =
        |error: serde_json::Error| bad_response(format_args!("not an A2A reply ({error}): {}", excerpt(data)));
    let result = match serde_json::from_str(data).map_err(unreadable)? {
        Response { error: Some(error), .. } if error.code == ErrorKind::TaskNotFound.codes().json_rpc => {
            return Ok(Item::TaskNotFound);
        }
        Response { error: Some(RpcError { code, message }), .. } => {
            return Err(Failure::new(
                FailureCode::AgentError,
                format!("{} (JSON-RPC {code})", message.unwrap_or_default()),
            ));
        }
        Response { result, .. } => result.unwrap_or_else(|| Json::of(&())),
    };
    let item = result.parse::<Tagged>().and_then(|tagged| match (tagged.kind.as_deref(), &tagged) {
        (Some("message"), _) => result.parse().map(Item::Message),
        (Some("status-update"), _) => result.parse().map(Item::Status),
        (Some("artifact-update"), _) => result.parse().map(Item::Artifact),
        _ => {
            let wrapped = tagged.task.map(Item::Task).or(tagged.message.map(Item::Message));
            let wrapped =
                wrapped.or(tagged.status_update.map(Item::Status)).or(tagged.artifact_update.map(Item::Artifact));
            wrapped.map_or_else(|| result.parse().map(Item::Task), Ok)
        }
    });
    item.map_err(unreadable)
}
