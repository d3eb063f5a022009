//! A caller's requests about tasks that exist. Another owner's ids behave exactly like unknown ones.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::send::is_id;
use super::{Follower, Held, Tasks};
use crate::caller::Caller;
use crate::clock;
use crate::ids;
use crate::limits::budget::Permit;
use crate::machine::{Input, Task};
use crate::store::{Filter, Position};
use a2a_wire::{Error, Json, TaskView, Time};

/// A page of large tasks ends early, after the task that takes it past this.
const PAGE_BYTES: u64 = 8 * 1024 * 1024;

pub struct Listing {
    pub filter: Filter,
    pub page_size: usize,
    pub page_token: Option<String>,
    pub history_length: Option<usize>,
    pub include_artifacts: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    pub tasks: Vec<TaskView>,
    pub next_page_token: String,
    pub page_size: usize,
    pub total_size: i64,
}

impl Tasks {
    pub(super) async fn owned(&self, caller: &Caller, id: &str) -> Result<Task, Error> {
        let task = if is_id(id) { self.store.task(&caller.owner, id).await? } else { None };
        task.ok_or_else(Error::task_not_found)
    }

    pub(super) async fn view(&self, task: &Task) -> Result<Held<TaskView>, Error> {
        let permit = self.reads.take(task.size).await;
        Ok(Held(self.store.view(task).await?, permit))
    }

    pub async fn get(&self, caller: &Caller, id: &str) -> Result<Held<TaskView>, Error> {
        self.view(&self.owned(caller, id).await?).await
    }

    /// [`Self::get`] as 1.0 JSON, which a finished task need not be read again for.
    pub async fn get_json(&self, caller: &Caller, id: &str) -> Result<Held<Json>, Error> {
        if let Some(json) = self.finished.get(caller, id, clock::now()) {
            return Ok(Held(json, Permit::default()));
        }
        let task = self.owned(caller, id).await?;
        let Held(view, permit) = self.view(&task).await?;
        let json = Json::of(&view);
        self.finished.keep(&task, &json);
        Ok(Held(json, permit))
    }

    pub(super) async fn follow(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Follower, Error> {
        let watch = self.hub.watch(id);
        Ok(Follower::new(Arc::clone(self), watch, self.owned(caller, id).await?))
    }

    pub async fn subscribe(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Follower, Error> {
        // Read once before watching, so that only real ids enter the hub.
        self.owned(caller, id).await?;
        let follower = self.follow(caller, id).await?;
        let state = follower.task().state();
        if state.is_terminal() {
            return Err(Error::unsupported(format!(
                "The task is {} and will not change. Read it with GetTask",
                state.short_name()
            )));
        }
        Ok(follower)
    }

    pub async fn cancel(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<Held<TaskView>, Error> {
        let commit = self.update_detached(self.owned(caller, id).await?, Input::Cancel).await?;
        self.view(&commit.task).await
    }

    /// The agent's word that the task's sign-in finished.
    pub async fn signed_in(self: &Arc<Self>, id: &str) -> Result<(), Error> {
        let task = if is_id(id) { self.store.any_task(id).await? } else { None };
        self.update_detached(task.ok_or_else(Error::task_not_found)?, Input::SignedIn).await.map(drop)
    }

    pub async fn list(&self, caller: &Caller, listing: Listing) -> Result<Held<Page>, Error> {
        let Listing { filter, page_size, page_token, history_length, include_artifacts } = listing;
        match &filter.context_id {
            None if caller.is_anonymous() => {
                return Err(Error::invalid("contextId", "is required of anonymous callers"));
            }
            Some(id) if !is_id(id) => {
                return Err(Error::invalid("contextId", "must be 1 to 256 characters, with no control characters"));
            }
            _ => {}
        }
        let unknown =
            || Error::invalid("pageToken", "is not a token that this listing gave; leave it out to start again");
        let after = page_token.map(|token| read_cursor(caller, &token).ok_or_else(unknown)).transpose()?;
        let (mut tasks, total_size) =
            self.store.list(&caller.owner, &filter, after.as_ref(), page_size as i64 + 1).await?;

        let with_content = move |task: &Task| include_artifacts || history_length != Some(0) || task.long_status;
        let (found, mut bytes, mut count) = (tasks.len(), 0, 0);
        for task in tasks.iter().take(page_size) {
            if bytes < PAGE_BYTES {
                (bytes, count) = (bytes + if with_content(task) { task.size } else { 0 }, count + 1);
            }
        }
        tasks.truncate(count);
        let next_page_token = tasks
            .last()
            .filter(|_| found > count)
            .map(|last| cursor(caller, last.status.timestamp, &last.id))
            .unwrap_or_default();

        let permit = self.reads.take(bytes).await;
        let views = stream::iter(tasks).map(|task| async move {
            if !with_content(&task) {
                return Ok(TaskView {
                    id: task.id,
                    context_id: task.context_id,
                    status: task.status,
                    ..TaskView::default()
                });
            }
            let mut view = self.store.view(&task).await?;
            view.limit_history(history_length);
            view.artifacts.retain(|_| include_artifacts);
            Ok::<_, Error>(view)
        });
        Ok(Held(Page { tasks: views.buffered(4).try_collect().await?, next_page_token, page_size, total_size }, permit))
    }
}

/// A position, with a check that makes another owner's cursor as invalid as a made-up one.
fn cursor(caller: &Caller, updated: Time, id: &str) -> String {
    let position = format!("{} {id}", updated.0);
    URL_SAFE_NO_PAD.encode(format!("{position} {}", ids::digest([&caller.owner, &position])))
}

fn read_cursor(caller: &Caller, token: &str) -> Option<Position> {
    let text = String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let mut fields = text.split(' ');
    let position =
        Position { updated: Time(fields.next()?.parse().ok()?), id: fields.next().filter(|id| is_id(id))?.into() };
    (cursor(caller, position.updated, &position.id) == token).then_some(position)
}
