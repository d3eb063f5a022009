//! The declaration by which a facilitator lists the agent in its catalogue, x402's Bazaar.
//!
//! There is no registration: a facilitator reads the declaration from the payments that it is sent.

use serde_json::{Value, json};

/// How to call the agent, and a schema that must accept that example. Bazaar has no type for A2A, so it is an HTTP POST.
pub(super) fn declaration() -> Value {
    let message = json!({"messageId": "a-new-id-for-each-message", "role": "ROLE_USER", "parts": [{"text": "Hello"}]});
    let input = json!({
        "type": "http",
        "method": "POST",
        "headers": {"A2A-Version": "1.0"},
        "bodyType": "json",
        "body": {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}},
    });
    let fields = json!({
        "type": {"const": "http"},
        "method": {"enum": ["POST"]},
        "headers": {"type": "object"},
        "bodyType": {"enum": ["json"]},
        "body": {"type": "object", "description": "An A2A 1.0 JSON-RPC request", "required": ["jsonrpc", "method", "params"]},
    });
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {"input": {"type": "object", "properties": fields, "required": ["type", "method", "bodyType", "body"]}},
        "required": ["input"],
    });
    json!({"info": {"input": input}, "schema": schema})
}
