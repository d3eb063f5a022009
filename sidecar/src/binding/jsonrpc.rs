//! The JSON-RPC 2.0 binding.

use axum::response::Response;
use http::StatusCode;
use http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::call::{self, Call};
use super::dispatch::Reply;
use super::respond::{self, Writer};
use super::{Api, MAX_DEPTH, Request, Summary};
use crate::tasks::Held;
use crate::wire::{self, Error, ErrorKind, Json};

/// The id is repeated in every event of a stream.
const MAX_ID_BYTES: usize = 1024;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    id: Option<Json>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Success<'a, T> {
    jsonrpc: &'static str,
    id: Option<&'a Json>,
    result: T,
}

#[derive(Serialize)]
struct Refusal<'a> {
    jsonrpc: &'static str,
    id: Option<&'a Json>,
    error: Value,
}

fn success<T>(id: Option<&Json>, result: T) -> Success<'_, T> {
    Success { jsonrpc: "2.0", id, result }
}

fn refusal<'a>(id: Option<&'a Json>, error: &Error) -> Refusal<'a> {
    Refusal {
        jsonrpc: "2.0",
        id,
        error: json!({"code": error.kind.codes().json_rpc, "message": error.message, "data": error.details()}),
    }
}

pub fn check_head(head: &Parts) -> Result<(), Error> {
    call::check_json_content(head)
}

pub fn refuse(id: Option<&Json>, error: &Error, summary: &mut Summary) -> Response {
    let codes = error.kind.codes();
    summary.outcome = codes.reason;
    let status = StatusCode::from_u16(codes.http).ok().filter(|_| error.kind.is_transport()).unwrap_or(StatusCode::OK);
    respond::advise(respond::json(status, wire::to_vec(&refusal(id, error))), error)
}

pub async fn serve(api: &Api, mut request: Request, summary: &mut Summary) -> Response {
    let mut id = None;
    let call = parse(&request.head, &std::mem::take(&mut request.body), &mut id, summary);
    let writer = Writer::new(api, &request.hang_up);
    let reply = match call {
        Ok(call) => api.dispatch(call, request, summary).await,
        Err(error) => Err(error),
    };
    match reply {
        Ok(Reply::Sent(Held(item, share))) => writer.json(wire::to_vec(&success(id.as_ref(), item)), share),
        Ok(Reply::Task(Held(task, share))) => writer.json(wire::to_vec(&success(id.as_ref(), task)), share),
        Ok(Reply::Page(Held(page, share))) => writer.json(wire::to_vec(&success(id.as_ref(), page)), share),
        Ok(Reply::Stream(updates)) => writer.events(updates, move |item, frame| {
            // Writing our own types to memory cannot fail.
            let _ = match item {
                Ok(item) => serde_json::to_writer(frame, &success(id.as_ref(), item)),
                Err(error) => serde_json::to_writer(frame, &refusal(id.as_ref(), error)),
            };
        }),
        Err(error) => refuse(id.as_ref(), &error, summary),
    }
}

/// Sets `id` as soon as it is known, so that a later error can carry it.
fn parse(head: &Parts, body: &[u8], id: &mut Option<Json>, summary: &mut Summary) -> Result<Call, Error> {
    let invalid = |text: &str| Error::new(ErrorKind::InvalidRequest, format!("Invalid request: {text}"));
    let unparsable = |error: &dyn std::fmt::Display| Error::new(ErrorKind::Parse, format!("Parse error: {error}"));
    if wire::nests_deeper_than(body, MAX_DEPTH) {
        return Err(invalid(&format!("the JSON nests deeper than {MAX_DEPTH} levels")));
    }
    let body =
        std::str::from_utf8(body).map_err(|error| unparsable(&error))?.trim_start_matches('\u{feff}').trim_start();
    if !body.starts_with('{') {
        serde_json::from_str::<&RawValue>(body).map_err(|error| unparsable(&error))?;
        return Err(invalid("send one JSON object; batches are not supported"));
    }
    let envelope: Envelope<'_> = serde_json::from_str(body)
        .map_err(|error| if error.is_data() { invalid(&error.to_string()) } else { unparsable(&error) })?;
    let plain = |id: &Json| {
        id.text().len() <= MAX_ID_BYTES && id.text().starts_with(|c: char| c == '"' || c == '-' || c.is_ascii_digit())
    };
    if !envelope.id.as_ref().is_none_or(plain) {
        return Err(invalid("id must be a number, or a string of at most 1024 bytes"));
    }
    *id = envelope.id;
    if envelope.jsonrpc.map(RawValue::get) != Some("\"2.0\"") {
        return Err(invalid("jsonrpc must be \"2.0\""));
    }
    let name = envelope
        .method
        .and_then(|name| serde_json::from_str::<String>(name.get()).ok())
        .filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| invalid("method must be a string"))?;
    call::check_version(head)?;
    let (method, read) = call::method(&name)?;
    summary.method = method;
    read(envelope.params.map_or("{}", RawValue::get))
}
