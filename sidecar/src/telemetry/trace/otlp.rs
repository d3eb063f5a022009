//! The OTLP messages that we send, with only the fields that we fill.

use prost::Message;

const STATUS_ERROR: i32 = 2;

#[derive(Clone, Copy)]
pub enum Kind {
    Server = 2,
    Client = 3,
}

#[derive(Message)]
pub struct Span {
    #[prost(bytes = "vec", tag = "1")]
    pub trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub span_id: Vec<u8>,
    #[prost(string, tag = "3")]
    pub trace_state: String,
    #[prost(bytes = "vec", tag = "4")]
    pub parent_span_id: Vec<u8>,
    #[prost(string, tag = "5")]
    pub name: String,
    #[prost(int32, tag = "6")]
    pub kind: i32,
    #[prost(fixed64, tag = "7")]
    pub start_time_unix_nano: u64,
    #[prost(fixed64, tag = "8")]
    pub end_time_unix_nano: u64,
    #[prost(message, repeated, tag = "9")]
    pub attributes: Vec<KeyValue>,
    #[prost(message, optional, tag = "15")]
    pub status: Option<Status>,
}

impl Span {
    pub fn set(&mut self, key: &str, value: &str) {
        self.attributes.retain(|known| known.key != key);
        self.attributes.push(KeyValue::new(key, value));
    }

    pub fn fail(&mut self, code: &str) {
        self.set("error.type", code);
        self.status = Some(Status { code: STATUS_ERROR });
    }
}

#[derive(Message)]
pub struct Status {
    #[prost(int32, tag = "3")]
    code: i32,
}

#[derive(Clone, Message)]
pub struct KeyValue {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, required, tag = "2")]
    value: AnyValue,
}

impl KeyValue {
    pub fn new(key: &str, value: &str) -> Self {
        Self { key: key.into(), value: AnyValue { string_value: value.into() } }
    }
}

#[derive(Clone, Message)]
struct AnyValue {
    #[prost(string, required, tag = "1")]
    string_value: String,
}

#[derive(Message)]
struct ExportTraceServiceRequest {
    #[prost(message, required, tag = "1")]
    resource_spans: ResourceSpans,
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, required, tag = "1")]
    resource: Resource,
    #[prost(message, required, tag = "2")]
    scope_spans: ScopeSpans,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<KeyValue>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, required, tag = "1")]
    scope: InstrumentationScope,
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Message)]
struct InstrumentationScope {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    version: String,
}

/// The body of one export.
pub fn encode(resource: &[KeyValue], spans: Vec<Span>) -> Vec<u8> {
    let scope = InstrumentationScope { name: env!("CARGO_PKG_NAME").into(), version: env!("CARGO_PKG_VERSION").into() };
    let resource_spans =
        ResourceSpans { resource: Resource { attributes: resource.into() }, scope_spans: ScopeSpans { scope, spans } };
    ExportTraceServiceRequest { resource_spans }.encode_to_vec()
}
