//! Writes each call in the version that the agent speaks.

use serde::Serialize;

use super::interface::{Interface, Version};
use crate::v03::V03;
use crate::{Json, Message, State};

/// The body of a POST to the interface's URL, as `application/json`.
pub struct Request {
    pub method: &'static str,
    pub body: Vec<u8>,
    /// Whether to ask for `text/event-stream`. A refusal may come as plain JSON all the same.
    pub streams: bool,
}

#[derive(Default)]
pub struct SendOptions<'a> {
    /// Follow the task until it ends or waits for input: by a stream, if the agent has them.
    pub wait: bool,
    pub metadata: Option<&'a Json>,
    pub accepted_output_modes: &'a [String],
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListTasks<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<State>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_size: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_token: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_length: Option<usize>,
}

#[derive(Serialize)]
struct Send<'a, M> {
    message: M,
    configuration: Configuration<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a Json>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Configuration<'a> {
    #[serde(flatten)]
    waiting: Waiting,
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted_output_modes: Option<&'a [String]>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Waiting {
    ReturnImmediately(bool),
    Blocking(bool),
}

#[derive(Serialize)]
struct TaskId<'a> {
    id: &'a str,
}

impl Version {
    /// The header that every request of this version carries.
    pub fn header(self) -> Option<(&'static str, &'static str)> {
        (self == Self::V1).then_some(("a2a-version", "1.0"))
    }

    /// The name of the header that activates extensions.
    pub fn extensions_header(self) -> &'static str {
        self.pick("a2a-extensions", "x-a2a-extensions")
    }

    fn pick(self, v1: &'static str, v03: &'static str) -> &'static str {
        if self == Self::V1 { v1 } else { v03 }
    }
}

impl Interface {
    pub fn send(&self, message: &Message, options: &SendOptions<'_>) -> Request {
        let SendOptions { wait, metadata, accepted_output_modes } = *options;
        let streams = wait && self.streaming;
        let method = match streams {
            true => self.version.pick("SendStreamingMessage", "message/stream"),
            false => self.version.pick("SendMessage", "message/send"),
        };
        let accepted_output_modes = Some(accepted_output_modes).filter(|modes| !modes.is_empty());
        let request = match self.version {
            Version::V1 => {
                let configuration = Configuration { waiting: Waiting::ReturnImmediately(!wait), accepted_output_modes };
                self.request(method, Send { message, configuration, metadata })
            }
            Version::V03 => {
                let configuration = Configuration { waiting: Waiting::Blocking(wait), accepted_output_modes };
                self.request(method, Send { message: V03(message), configuration, metadata })
            }
        };
        Request { streams, ..request }
    }

    pub fn get_task(&self, id: &str) -> Request {
        self.request(self.version.pick("GetTask", "tasks/get"), TaskId { id })
    }

    pub fn cancel_task(&self, id: &str) -> Request {
        self.request(self.version.pick("CancelTask", "tasks/cancel"), TaskId { id })
    }

    /// Only 1.0 has this call.
    pub fn list_tasks(&self, query: &ListTasks<'_>) -> Request {
        self.request("ListTasks", query)
    }

    fn request(&self, method: &'static str, params: impl Serialize) -> Request {
        #[derive(Serialize)]
        struct Envelope<'a, P> {
            jsonrpc: &'static str,
            id: u8,
            method: &'static str,
            params: WithTenant<'a, P>,
        }
        #[derive(Serialize)]
        struct WithTenant<'a, P> {
            #[serde(flatten)]
            params: P,
            #[serde(skip_serializing_if = "Option::is_none")]
            tenant: Option<&'a str>,
        }
        let params = WithTenant { params, tenant: self.tenant.as_deref().filter(|_| self.version == Version::V1) };
        Request { method, body: crate::to_vec(&Envelope { jsonrpc: "2.0", id: 1, method, params }), streams: false }
    }
}
