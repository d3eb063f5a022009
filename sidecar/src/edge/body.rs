//! Reads a request's body within the limits on size, time and memory.

use std::time::Duration;

use a2a_spec::A2AAgentSpec;
use bytes::Bytes;
use http::request::Parts;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};

use super::connection::Connection;
use crate::binding::Api;
use crate::limits::budget::{LARGE, MEDIUM, Permit, SMALL};
use crate::limits::quota::Admitted;
use a2a_wire::{Error, ErrorKind};

/// How long a body waits for room before its caller is told to retry.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(5);

pub async fn read(body: &mut Incoming, api: &Api, caller: &Admitted) -> Result<(Bytes, Permit), Error> {
    let spec = &api.spec;
    let limit = spec.max_body_bytes();
    let too_large = || {
        Error::new(
            ErrorKind::TooLarge,
            format!("The request body is larger than {limit} bytes. Send large files by URL"),
        )
    };
    let busy =
        |_| Error::unavailable("Too many large requests are in flight (spec.limits.maxBytesInFlight). Retry shortly");
    let slow = || {
        Error::new(ErrorKind::TooSlow, "The request body came too slowly (spec.limits.bodyTimeout and headerTimeout)")
    };
    let reserve = async |bytes| match bytes {
        0..=SMALL => Ok(Permit::default()),
        _ => timeout(WAIT_FOR_ROOM, api.tasks()?.room_for_body(caller.key(), bytes)).await.map_err(busy),
    };
    let declared = body.size_hint().exact();
    let mut room = declared.unwrap_or(SMALL);
    if room > limit {
        return Err(too_large());
    }
    let mut permit = reserve(room).await?;
    let mut bytes = Vec::with_capacity(declared.unwrap_or(0) as usize);
    let deadline = Instant::now() + spec.limits.body_timeout.get();
    loop {
        let next = timeout_at(deadline.min(Instant::now() + spec.limits.header_timeout.get()), body.frame());
        let Some(frame) = permit.unless_stalled(next).await.and_then(Result::ok).ok_or_else(slow)? else { break };
        let frame = frame.map_err(|_| Error::new(ErrorKind::InvalidRequest, "The request body was cut short"))?;
        let Some(chunk) = frame.data_ref() else { continue };
        let length = (bytes.len() + chunk.len()) as u64;
        if length > room {
            // A body of undeclared length moves up through the budget's sizes.
            room = [MEDIUM, LARGE, limit].into_iter().find(|size| length <= *size).ok_or_else(too_large)?;
            permit = reserve(room).await?;
        }
        bytes.extend_from_slice(chunk);
    }
    Ok((bytes.into(), permit))
}

/// Reads past the rest of a refused body for a while. Closing on a client that is still writing would
/// reset the connection before it could read why.
pub fn discard(mut body: Incoming, head: &Parts, spec: &A2AAgentSpec, connection: &Connection) {
    // HTTP/2 can reset one stream after its response, so it needs none of this.
    if head.version != http::Version::HTTP_2
        && !body.is_end_stream()
        && !head.headers.contains_key(http::header::EXPECT)
    {
        let longest_gap = spec.limits.header_timeout.get();
        connection.discards.spawn(timeout(spec.limits.body_timeout.get(), async move {
            while let Ok(Some(Ok(_))) = timeout(longest_gap, body.frame()).await {}
        }));
    }
}
