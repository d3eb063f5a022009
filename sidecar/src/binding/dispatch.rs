//! Carries out a call, whichever binding it came by.

use std::sync::Arc;

use super::call::{Call, ListParams};
use super::clients::Client;
use super::reply::{Answer, Reply};
use super::updates::{Shape, Updates};
use super::{Api, Request, Summary, Version};
use crate::card::Edition;
use crate::limits::budget::Permit;
use crate::store::Filter;
use crate::tasks::{Held, Listing, Tasks};
use a2a_wire::{Error, ErrorKind, State};

pub(super) fn history_length(field: &str, given: Option<i32>) -> Result<Option<usize>, Error> {
    given.map(usize::try_from).transpose().map_err(|_| Error::invalid(field, "must not be negative"))
}

pub(super) fn required<'v>(field: &str, value: &'v Option<String>) -> Result<&'v str, Error> {
    value.as_deref().ok_or_else(|| Error::invalid(field, "is required"))
}

impl Api {
    pub fn tasks(&self) -> Result<&Arc<Tasks>, Error> {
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
                task.add_outcome_to_history();
                task.limit_history(length);
                Held(Answer::Task(task), permit)
            }
            Call::List(params) => {
                let listing = listing(params)?;
                let (with_outcomes, length) = (listing.include_artifacts, listing.history_length);
                let Held(mut page, permit) = Box::pin(self.tasks()?.list(caller, listing)).await?;
                for task in page.tasks.iter_mut().filter(|_| with_outcomes) {
                    task.add_outcome_to_history();
                    task.limit_history(length);
                }
                Held(Answer::Page(page), permit)
            }
            Call::Cancel(params) => {
                let Held(mut task, permit) =
                    Box::pin(self.tasks()?.cancel(caller, required("id", &params.id)?)).await?;
                task.add_outcome_to_history();
                Held(Answer::Task(task), permit)
            }
            Call::Subscribe(params) => {
                let open = request.admitted.open_stream()?;
                let follower = Box::pin(self.tasks()?.subscribe(caller, required("id", &params.id)?)).await?;
                summary.task_id = Some(follower.task().id.clone());
                // A 0.3 client reads to the end of the stream before it answers a question.
                let ends = if version == Version::V03 { State::is_at_rest } else { State::is_terminal };
                let shape = Shape { history_length: None, ends, client: Client::Standard };
                return Ok(Reply::Stream(Box::pin(Updates::open(follower, shape, open, None)).await?));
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
        Ok(Reply::One(Box::pin(std::future::ready(Ok(Held(answer, permit))))))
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
