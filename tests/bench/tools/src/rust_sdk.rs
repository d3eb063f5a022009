//! An echo agent inside the official Rust SDK's own process, with its in-memory store.

use std::sync::Arc;

use a2a::{A2AError, Artifact, Part, StreamResponse, Task, TaskState, TaskStatus};
use a2a_server::{AgentExecutor, DefaultRequestHandler, ExecutorContext, InMemoryTaskStore};
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};

struct Echo;

impl AgentExecutor for Echo {
    fn execute(&self, context: ExecutorContext) -> BoxStream<'static, Result<StreamResponse, A2AError>> {
        let parts = vec![Part::text(context.message.as_ref().and_then(|message| message.text()).unwrap_or_default())];
        let reply = Artifact {
            artifact_id: "reply".into(),
            name: None,
            description: None,
            parts,
            metadata: None,
            extensions: None,
        };
        let task = Task {
            id: context.task_id,
            context_id: context.context_id,
            status: TaskStatus { state: TaskState::Completed, message: None, timestamp: None },
            artifacts: Some(vec![reply]),
            history: context.message.map(|message| vec![message]),
            metadata: None,
        };
        stream::iter([Ok(StreamResponse::Task(task))]).boxed()
    }

    fn cancel(&self, context: ExecutorContext) -> BoxStream<'static, Result<StreamResponse, A2AError>> {
        stream::iter([Err(A2AError::task_not_cancelable(&context.task_id))]).boxed()
    }
}

pub fn router() -> axum::Router {
    let handler = DefaultRequestHandler::new(Echo, InMemoryTaskStore::new());
    axum::Router::new().nest("/a2a", a2a_server::jsonrpc::jsonrpc_router(Arc::new(handler)))
}
