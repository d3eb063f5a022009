//! Carries out a call, whichever binding it came by.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::call::{Call, ListParams, SendParams};
use super::reply::{Answer, Reply};
use super::updates::Updates;
use super::{Api, Request, Summary, Version};
use crate::card::Edition;
use crate::limits::budget::Permit;
use crate::machine::{Incoming, RequestOptions};
use crate::store::Filter;
use crate::tasks::{Held, Listing, Sending, Tasks};
use a2a_wire::{Error, ErrorKind, State, StreamItem};

/// Only these and the list of extensions travel on to the agent, so no credential can.
const TRACE_HEADERS: [&str; 2] = ["traceparent", "tracestate"];
const LONGEST_PASSED_HEADER: usize = 2048;

fn history_length(field: &str, given: Option<i32>) -> Result<Option<usize>, Error> {
    given.map(usize::try_from).transpose().map_err(|_| Error::invalid(field, "must not be negative"))
}

pub(super) fn required<'v>(field: &str, value: &'v Option<String>) -> Result<&'v str, Error> {
    value.as_deref().ok_or_else(|| Error::invalid(field, "is required"))
}

fn passed_on(request: &Request) -> BTreeMap<String, String> {
    let tracing = TRACE_HEADERS.into_iter().map(|name| {
        let lines = request.head.headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
        (name, lines.collect::<Vec<_>>().join(","))
    });
    let passed = tracing.chain([("a2a-extensions", request.extensions.requested.join(","))]);
    let passed = passed.filter(|(_, value)| (1..=LONGEST_PASSED_HEADER).contains(&value.len()));
    passed.map(|(name, value)| (name.to_owned(), value)).collect()
}

impl Api {
    pub(super) fn tasks(&self) -> Result<&Arc<Tasks>, Error> {
        self.tasks.get().ok_or_else(|| Error::unavailable("The task store is not open yet. Retry shortly"))
    }

    pub(super) async fn dispatch(
        &self,
        call: Call,
        version: Version,
        request: Request,
        summary: &mut Summary,
    ) -> Result<Reply, Error> {
        call.check_tenant(self.spec.tenant.as_deref())?;
        let caller = &request.caller;
        let small = |answer| Held(answer, Permit::default());
        let Held(answer, permit) = match call {
            Call::Send(params) => return self.send(*params, false, version, request, summary).await,
            Call::SendStreaming(params) => return self.send(*params, true, version, request, summary).await,
            Call::Get(params) if version == Version::V1 && params.history_length.is_none() => {
                let Held(json, permit) = self.tasks()?.get_json(caller, required("id", &params.id)?).await?;
                summary.task_id = params.id;
                Held(Answer::TaskJson(json), permit)
            }
            Call::Get(params) => {
                let length = history_length("historyLength", params.history_length)?;
                let Held(mut task, permit) = self.tasks()?.get(caller, required("id", &params.id)?).await?;
                task.limit_history(length);
                Held(Answer::Task(task), permit)
            }
            Call::List(params) => {
                let Held(page, permit) = Box::pin(self.tasks()?.list(caller, listing(params)?)).await?;
                Held(Answer::Page(page), permit)
            }
            Call::Cancel(params) => {
                let Held(task, permit) = Box::pin(self.tasks()?.cancel(caller, required("id", &params.id)?)).await?;
                Held(Answer::Task(task), permit)
            }
            Call::Subscribe(params) => {
                let open = request.admitted.open_stream()?;
                let follower = Box::pin(self.tasks()?.subscribe(caller, required("id", &params.id)?)).await?;
                summary.task_id = Some(follower.task().id.clone());
                // A 0.3 client reads to the end of the stream before it answers a question.
                let ends = if version == Version::V03 { State::is_at_rest } else { State::is_terminal };
                return Ok(Reply::Stream(Box::pin(Updates::open(follower, None, ends, open, None)).await?));
            }
            Call::SetWebhook(_, config) => small(Box::pin(self.set_webhook(caller, *config, version)).await?),
            Call::GetWebhook(params) => small(Box::pin(self.get_webhook(caller, params, version)).await?),
            Call::ListWebhooks(params) => small(Box::pin(self.list_webhooks(caller, params)).await?),
            Call::DeleteWebhook(params) => small(Box::pin(self.delete_webhook(caller, params)).await?),
            Call::ExtendedCard(_) => small(self.extended_card(&request, version)?),
        };
        if let Answer::Task(task) = &answer {
            summary.task_id = Some(task.id.clone());
        }
        Ok(Reply::One(Box::new(answer), permit))
    }

    fn extended_card(&self, request: &Request, version: Version) -> Result<Answer, Error> {
        if self.spec.card.extended.is_none() {
            return Err(Error::unsupported("This agent has no extended Agent Card"));
        }
        if request.caller.is_anonymous() {
            let refusal = Error::new(ErrorKind::Unauthenticated, "The extended Agent Card needs a credential");
            return Err(Error { challenges: request.challenges.clone(), ..refusal });
        }
        Ok(Answer::Card(self.card.at(&request.origin, Edition { extended: true, v03: version == Version::V03 })))
    }

    async fn send(
        &self,
        params: SendParams,
        streaming: bool,
        version: Version,
        request: Request,
        summary: &mut Summary,
    ) -> Result<Reply, Error> {
        let tasks = self.tasks()?;
        request.extensions.check_required()?;
        let SendParams { message, configuration, .. } = params;
        let message = message.ok_or_else(|| Error::invalid("message", "is required"))?;
        let length = history_length("configuration.historyLength", configuration.history_length)?;
        let webhook = configuration.task_push_notification_config.map(|config| (config, version == Version::V03));
        let headers = passed_on(&request);
        let Request { head, caller, admitted, body_permit, .. } = request;
        let options = RequestOptions::default();
        let sending = Sending { caller, incoming: Incoming { message, headers, options }, webhook };
        drop(head);
        let open = (streaming || !configuration.return_immediately).then(|| admitted.open_stream()).transpose()?;
        let tracked = self.open_sends.token();
        let follower = tasks.send(sending, body_permit).await?;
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
        let Held(mut result, permit) = follower.result(patience).await?;
        if let StreamItem::Task(task) = &mut result {
            task.limit_history(length);
        }
        Ok(Reply::One(Box::new(Answer::Item(result)), permit))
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
