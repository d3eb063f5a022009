//! The public documents: the Agent Card, the keys that verify it, and OAuth resource metadata.

use a2a_spec::{CARD_PATH, JWKS_PATH, OAUTH_METADATA_PATH};
use axum::response::{IntoResponse, Response};
use headers::{ETag, HeaderMapExt, IfModifiedSince, IfNoneMatch, LastModified};
use http::header::{self, HeaderValue};
use http::request::Parts;
use http::{Method, StatusCode};

use super::Edge;
use super::connection::Connection;
use crate::auth;
use crate::binding::Version;
use crate::card::Edition;
use crate::ids;

const METHODS: &str = "GET, HEAD, OPTIONS";

pub fn serve(edge: &Edge, head: &Parts, connection: &Connection) -> Response {
    let mut response = match head.method {
        Method::GET | Method::HEAD => document(edge, head, connection),
        Method::OPTIONS => {
            let allowed = [
                (header::ACCESS_CONTROL_ALLOW_METHODS, METHODS),
                (header::ACCESS_CONTROL_ALLOW_HEADERS, "*"),
                (header::ACCESS_CONTROL_MAX_AGE, "86400"),
            ];
            (StatusCode::NO_CONTENT, allowed).into_response()
        }
        _ => (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, METHODS)]).into_response(),
    };
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    response.headers_mut().insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("ETag"));
    response
}

fn document(edge: &Edge, head: &Parts, connection: &Connection) -> Response {
    let address = match edge.hosts.address(head, &connection.ends) {
        Ok(address) => address,
        Err(error) => {
            return (StatusCode::FORBIDDEN, [(header::CACHE_CONTROL, "no-store")], error.message).into_response();
        }
    };
    let (origin, card) = (address.advertised_origin(), &edge.api.card);
    let modified = card.modified();
    let by_version = edge.spec.protocols.v03 && head.uri.path() == CARD_PATH;
    let v03 = by_version && Version::asked(head) == Ok(Version::V03);
    let document = match head.uri.path().strip_prefix(OAUTH_METADATA_PATH) {
        None if head.uri.path() == JWKS_PATH => card.jwks(),
        None => Some(card.at(&origin, Edition { extended: false, v03 })),
        Some(suffix) if suffix.is_empty() || suffix == edge.spec.route.trim_end_matches('/') => {
            auth::oauth_metadata(&edge.spec, &format!("{origin}{}", edge.spec.route))
        }
        Some(_) => None,
    };
    let Some(body) = document.as_ref().map(a2a_wire::to_vec) else { return StatusCode::NOT_FOUND.into_response() };
    let Ok(etag) = format!("\"{}\"", ids::digest([&body])).parse::<ETag>() else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };

    let changed =
        match head.headers.typed_get::<IfNoneMatch>().filter(|_| head.headers.contains_key(header::IF_NONE_MATCH)) {
            Some(known) => known.precondition_passes(&etag),
            None => head.headers.typed_get::<IfModifiedSince>().is_none_or(|since| since.is_modified(modified)),
        };
    let mut response = if changed {
        ([(header::CONTENT_TYPE, "application/json")], body).into_response()
    } else {
        StatusCode::NOT_MODIFIED.into_response()
    };
    let headers = response.headers_mut();
    headers.typed_insert(etag);
    headers.typed_insert(LastModified::from(modified));
    // Not every shared cache honours Vary, so none may store what would mislead another caller: a different origin,
    // or a card that 0.3 clients cannot read.
    let caching = if address.advertises_public_origin() && v03 == by_version {
        "public, max-age=300"
    } else {
        "private, max-age=300"
    };
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static(caching));
    let vary = if by_version {
        "Host, X-Forwarded-Proto, X-Forwarded-Port, A2A-Version"
    } else {
        "Host, X-Forwarded-Proto, X-Forwarded-Port"
    };
    headers.insert(header::VARY, HeaderValue::from_static(vary));
    response
}
