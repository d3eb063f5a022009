//! Carries out a call, whichever binding it came by.

use std::collections::BTreeMap;
use std::time::Duration;

use http::HeaderMap;

use super::call::{Call, ListParams, SendParams, TaskParams};
use super::updates::Updates;
use super::{Api, Request, Summary};
use crate::store::Filter;
use crate::tasks::{Held, Listing, Page, Sending};
use crate::wire::{Error, ErrorKind, State, StreamItem, TaskView};

/// Headers that travel on to the agent. No other does, so no credential can.
const PASSED_ON: [&str; 3] = ["traceparent", "tracestate", "a2a-extensions"];
const LONGEST_PASSED_HEADER: usize = 2048;

pub enum Reply {
    /// A task or a message.
    Sent(Held<StreamItem>),
    Task(Held<TaskView>),
    Page(Held<Page>),
    Stream(Box<Updates>),
}

fn no_push() -> Error {
    Error::new(ErrorKind::PushNotSupported, "This agent sends no push notifications")
}

fn history_length(field: &str, given: Option<i32>) -> Result<Option<usize>, Error> {
    given.map(usize::try_from).transpose().map_err(|_| Error::invalid(field, "must not be negative"))
}

fn task_id<'p>(params: &'p TaskParams) -> Result<&'p str, Error> {
    params.id.as_deref().ok_or_else(|| Error::invalid("id", "is required"))
}

fn passed_on(headers: &HeaderMap) -> BTreeMap<String, String> {
    let passed = PASSED_ON.into_iter().filter_map(|name| {
        let values: Vec<_> = headers.get_all(name).iter().filter_map(|value| value.to_str().ok()).collect();
        Some((name.to_owned(), values.join(",")))
            .filter(|(_, value)| (1..=LONGEST_PASSED_HEADER).contains(&value.len()))
    });
    passed.collect()
}

impl Api {
    pub(super) async fn dispatch(&self, call: Call, request: Request, summary: &mut Summary) -> Result<Reply, Error> {
        let tasks =
            || self.tasks.get().ok_or_else(|| Error::unavailable("The task store is not open yet. Retry shortly"));
        let caller = &request.caller;
        let reply = match call {
            Call::Send(params) => return self.send(tasks()?, *params, false, request, summary).await,
            Call::SendStreaming(params) => return self.send(tasks()?, *params, true, request, summary).await,
            Call::Get(params) => {
                let length = history_length("historyLength", params.history_length)?;
                let mut held = tasks()?.get(caller, task_id(&params)?).await?;
                held.0.limit_history(length);
                Reply::Task(held)
            }
            Call::List(params) => Reply::Page(Box::pin(tasks()?.list(caller, listing(params)?)).await?),
            Call::Cancel(params) => Reply::Task(Box::pin(tasks()?.cancel(caller, task_id(&params)?)).await?),
            Call::Subscribe(params) => {
                let open = request.admitted.open_stream()?;
                let follower = Box::pin(tasks()?.subscribe(caller, task_id(&params)?)).await?;
                summary.task_id = Some(follower.task().id.clone());
                Reply::Stream(Box::pin(Updates::open(follower, None, State::is_terminal, open, None)).await?)
            }
            Call::Push => return Err(no_push()),
            Call::ExtendedCard => return Err(Error::unsupported("This agent has no extended Agent Card")),
        };
        if let Reply::Task(Held(task, _)) = &reply {
            summary.task_id = Some(task.id.clone());
        }
        Ok(reply)
    }

    async fn send(
        &self,
        tasks: &std::sync::Arc<crate::tasks::Tasks>,
        params: SendParams,
        streaming: bool,
        request: Request,
        summary: &mut Summary,
    ) -> Result<Reply, Error> {
        let SendParams { message, configuration } = params;
        let message = message.ok_or_else(|| Error::invalid("message", "is required"))?;
        let length = history_length("configuration.historyLength", configuration.history_length)?;
        if configuration.task_push_notification_config.is_some() {
            return Err(no_push());
        }
        let Request { head, caller, admitted, body_share, .. } = request;
        let sending = Sending { caller, message, headers: passed_on(&head.headers) };
        drop(head);
        let open = (streaming || !configuration.return_immediately).then(|| admitted.open_stream()).transpose()?;
        let tracked = self.open_sends.token();
        let follower = tasks.send(sending, body_share).await?;
        summary.task_id = Some(follower.task().id.clone());

        let patience = match open {
            Some(open) if streaming => {
                return Ok(Reply::Stream(
                    Box::pin(Updates::open(follower, length, State::is_at_rest, open, Some(tracked))).await?,
                ));
            }
            Some(_) => Some(Duration::from_millis(self.spec.max_blocking_ms.into())).filter(|limit| !limit.is_zero()),
            None => Some(Duration::ZERO),
        };
        let mut result = follower.result(patience).await?;
        if let StreamItem::Task(task) = &mut result.0 {
            task.limit_history(length);
        }
        Ok(Reply::Sent(result))
    }
}

fn listing(params: ListParams) -> Result<Listing, Error> {
    let page_size = usize::try_from(params.page_size.unwrap_or(50)).ok().filter(|size| (1..=100).contains(size));
    Ok(Listing {
        filter: Filter {
            context_id: params.context_id,
            state: params.status,
            updated_since: params.status_timestamp_after,
        },
        page_size: page_size.ok_or_else(|| Error::invalid("pageSize", "must be from 1 to 100"))?,
        page_token: params.page_token,
        history_length: history_length("historyLength", params.history_length)?,
        include_artifacts: params.include_artifacts,
    })
}
