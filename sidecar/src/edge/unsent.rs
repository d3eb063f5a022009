//! Counts an HTTP/2 response until its last byte has left. The connection takes a body's bytes long before that if
//! the caller does not read, so the count goes along with the bytes.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::Body;
use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use crate::limits::quota::OpenResponse;

struct Counted<T> {
    content: T,
    count: Arc<OpenResponse>,
}

pub fn counted(body: Body, count: OpenResponse) -> Body {
    Body::new(Counted { content: body, count: Arc::new(count) })
}

impl AsRef<[u8]> for Counted<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

impl HttpBody for Counted<Body> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let frame = Pin::new(&mut self.content).poll_frame(context);
        frame.map_ok(|frame| {
            frame.map_data(|content| Bytes::from_owner(Counted { content, count: Arc::clone(&self.count) }))
        })
    }

    fn is_end_stream(&self) -> bool {
        self.content.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.content.size_hint()
    }
}
