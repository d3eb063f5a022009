//! Lists a caller's tasks, a page at a time.

use a2a_wire::{Error, TaskView, Time};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use super::{Held, Tasks};
use crate::caller::Caller;
use crate::ids;
use crate::limits::pace::Account;
use crate::machine::Task;
use crate::store::{Filter, Position, StoreError};

/// A page of large tasks ends early, after the task that takes it past this.
const PAGE_BYTES: u64 = 8 * 1024 * 1024;
/// Listing a task takes about as long as reading this much of a large one.
const PACED_BYTES_PER_TASK: u64 = 8 * 1024;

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
    pub async fn list(&self, caller: &Caller, listing: Listing) -> Result<Held<Page>, Error> {
        let Listing { filter, page_size, page_token, history_length, include_artifacts } = listing;
        match &filter.context_id {
            None if caller.is_anonymous() => {
                return Err(Error::invalid("contextId", "is required of anonymous callers"));
            }
            Some(id) if !ids::is_valid(id) => {
                return Err(Error::invalid("contextId", "must be 1 to 256 characters, with no control characters"));
            }
            _ => {}
        }
        let unknown =
            || Error::invalid("pageToken", "is not a token that this listing gave; leave it out to start again");
        let after = page_token.map(|token| read_cursor(caller, &token).ok_or_else(unknown)).transpose()?;
        self.committer
            .memory
            .pace
            .wait(&caller.owner, Account::Listings, page_size as u64 * PACED_BYTES_PER_TASK)
            .await;
        let (mut tasks, total_size) = self.store().list(&caller.owner, &filter, after.as_ref(), page_size + 1).await?;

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

        let permit = self.committer.memory.reads.take(&caller.owner, bytes).await;
        let views = stream::iter(tasks).map(|task| async move {
            if !with_content(&task) {
                return Ok(Some(TaskView {
                    id: task.id,
                    context_id: task.context_id,
                    status: task.status,
                    ..TaskView::default()
                }));
            }
            let mut view = match self.store().view(&task).await {
                Err(StoreError::Unusable(_)) => return Ok(None),
                view => view?,
            };
            view.limit_history(history_length);
            view.artifacts.retain(|_| include_artifacts);
            Ok::<_, Error>(Some(view))
        });
        let views: Vec<Option<TaskView>> = views.buffered(4).try_collect().await?;
        Ok(Held(Page { tasks: views.into_iter().flatten().collect(), next_page_token, page_size, total_size }, permit))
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
    let position = Position {
        updated: Time(fields.next()?.parse().ok()?),
        id: fields.next().filter(|id| ids::is_valid(id))?.into(),
    };
    (cursor(caller, position.updated, &position.id) == token).then_some(position)
}
