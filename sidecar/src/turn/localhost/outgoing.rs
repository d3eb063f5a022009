//! The body of a request to the agent, which leaves memory as soon as it has been written.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use parking_lot::Mutex;

use crate::limits::replies::ReplyMemory;

/// What to post, and where the response is counted.
pub struct Payload {
    pub json: Bytes,
    pub memory: ReplyMemory,
}

/// Clones share the bytes, and the first that is read takes them. An attempt that could not connect has read none.
#[derive(Clone)]
pub struct Outgoing(Arc<Mutex<Bytes>>);

impl Outgoing {
    pub fn new(bytes: Bytes) -> Self {
        Self(Arc::new(Mutex::new(bytes)))
    }
}

impl hyper::body::Body for Outgoing {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let bytes = std::mem::take(&mut *self.0.lock());
        Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.lock().is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.lock().len() as u64)
    }
}
