//! The HTTP+JSON binding.

use a2a_spec::A2AAgentSpec;
use axum::response::Response;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::call::{self, Call, Method};
use super::reply::Reply;
use super::respond::{self, Writer};
use super::{Api, Request, Summary, Version, below_route, x402};
use crate::tasks::Held;
use a2a_wire::{Error, ErrorKind};

const A2A_JSON: &str = "application/a2a+json";

/// A method, and the parameters that its path holds.
struct Route<'p> {
    method: Method,
    task_id: Option<&'p str>,
    webhook_id: Option<&'p str>,
}

fn route<'p>(verb: &str, segments: &[&'p str]) -> Option<Route<'p>> {
    const WEBHOOKS: &str = "pushNotificationConfigs";
    let (method, task_id, webhook_id) = match (verb, segments) {
        ("POST", ["message:send"]) => (Method::Send, None, None),
        ("POST", ["message:stream"]) => (Method::SendStreaming, None, None),
        ("GET", ["extendedAgentCard"]) => (Method::ExtendedCard, None, None),
        ("GET", ["tasks"]) => (Method::List, None, None),
        (_, ["tasks", task]) => match (verb, task.rsplit_once(':')) {
            ("POST", Some((id, "cancel"))) => (Method::Cancel, Some(id), None),
            // The specification's prose says POST, and its proto GET.
            ("GET" | "POST", Some((id, "subscribe"))) => (Method::Subscribe, Some(id), None),
            ("GET", None) => (Method::Get, Some(*task), None),
            _ => return None,
        },
        ("POST", ["tasks", task, WEBHOOKS]) => (Method::SetWebhook, Some(*task), None),
        ("GET", ["tasks", task, WEBHOOKS]) => (Method::ListWebhooks, Some(*task), None),
        ("GET", ["tasks", task, WEBHOOKS, id]) => (Method::GetWebhook, Some(*task), Some(*id)),
        ("DELETE", ["tasks", task, WEBHOOKS, id]) => (Method::DeleteWebhook, Some(*task), Some(*id)),
        _ => return None,
    };
    Some(Route { method, task_id, webhook_id })
}

fn decoded(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into()
}

pub fn parse(spec: &A2AAgentSpec, head: &Parts, body: &[u8], summary: &mut Summary) -> Result<Call, Error> {
    let (verb, path) = (head.method.as_str(), below_route(spec, head).unwrap_or_default());
    let segments: Vec<_> = path.trim_matches('/').splitn(6, '/').collect();
    let under_tenant =
        || segments.split_first().and_then(|(tenant, rest)| Some((Some(decoded(tenant)), route(verb, rest)?)));
    let found = route(verb, &segments).map(|route| (None, route)).or_else(under_tenant);
    let (tenant, Route { method, task_id, webhook_id }) =
        found.ok_or_else(|| Error::new(ErrorKind::MethodNotFound, format!("No A2A method is at {verb} {path}")))?;
    summary.method = method.name();
    Version::accepted(head, false)?;
    call::check_tenant(tenant.as_deref(), spec.tenant.as_deref())?;

    let body = call::json_text(body)?;
    let mut call = if verb == "POST" && !body.is_empty() {
        serde_json::from_str::<serde::de::IgnoredAny>(body).map_err(call::unparsable)?;
        method.read(body)?
    } else {
        method.read(&query_as_json(head.uri.query().unwrap_or_default()))?
    };
    let task_id = task_id.map(decoded);
    match &mut call {
        Call::Get(params) | Call::Cancel(params) | Call::Subscribe(params) => params.id = task_id,
        Call::SetWebhook(_, config) => config.task_id = task_id.unwrap_or_default(),
        Call::GetWebhook(params) | Call::ListWebhooks(params) | Call::DeleteWebhook(params) => {
            (params.task_id, params.id) = (task_id, webhook_id.map(decoded));
        }
        Call::Send(_) | Call::SendStreaming(_) | Call::List(_) | Call::ExtendedCard(_) => {}
    }
    Ok(call)
}

/// The JSON readers take integers as strings, but neither booleans nor the numbers of enums.
fn query_as_json(query: &str) -> String {
    let given = url::form_urlencoded::parse(query.as_bytes()).filter(|(_, text)| !text.is_empty());
    let members = given.map(|(name, text)| {
        let typed = match &*name {
            "includeArtifacts" | "include_artifacts" => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
            "status" => text.parse::<u64>().ok().map(Value::from),
            _ => None,
        };
        (name.into(), typed.unwrap_or_else(|| text.into()))
    });
    Value::from(members.collect::<Map<_, _>>()).to_string()
}

pub async fn serve(api: &Api, mut request: Request, summary: &mut Summary) -> Response {
    let call = parse(&api.spec, &request.head, &std::mem::take(&mut request.body), summary);
    let writer = Writer::new(api, &request.hang_up);
    let accepted = request.head.headers.get(ACCEPT).and_then(|accepted| accepted.to_str().ok());
    let wants_a2a_json = accepted.is_some_and(|accepted| accepted.contains(A2A_JSON));
    let reply = match call {
        Ok(call) => api.dispatch(call, Version::V1, request, summary).await,
        Err(error) => Err(error),
    };
    let mut response = match reply {
        // An error shows in the status, so nothing can be sent to keep the connection alive meanwhile.
        Ok(Reply::One(awaited)) => match awaited.await {
            Ok(Held(answer, permit)) => writer.json(a2a_wire::to_vec(&answer), permit),
            Err(error) => refuse(&error, error.kind.codes().http, summary),
        },
        Ok(Reply::Stream(updates)) => {
            return writer.events(updates, |item, frame| {
                // Writing our own types to memory cannot fail.
                let _ = match item {
                    Ok(item) => serde_json::to_writer(frame, item),
                    Err(error) => serde_json::to_writer(frame, &refusal(error, error.kind.codes().http)),
                };
            });
        }
        Err(error) => refuse(&error, error.kind.codes().http, summary),
    };
    if wants_a2a_json {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(A2A_JSON));
    }
    response
}

fn refusal(error: &Error, status: u16) -> Value {
    let (_, name) = error.kind.codes().grpc;
    json!({"error": {"code": status, "status": name, "message": error.message, "details": error.details()}})
}

fn refuse(error: &Error, status: u16, summary: &mut Summary) -> Response {
    summary.outcome = error.kind.codes().reason;
    if let Some(challenge) = &error.x402 {
        return x402::refuse(challenge, |status| refusal(error, status.as_u16()), &error.message);
    }
    let body = a2a_wire::to_vec(&refusal(error, status));
    respond::advise(respond::json(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), body), error)
}

/// Here a wrong media type is that of the HTTP body, for which HTTP has its own status. A part's is a 400.
pub fn refuse_unread(error: &Error, summary: &mut Summary) -> Response {
    refuse(error, if error.kind == ErrorKind::ContentType { 415 } else { error.kind.codes().http }, summary)
}
