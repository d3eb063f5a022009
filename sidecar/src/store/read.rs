//! Reads on a caller's behalf. Each takes the owner, or a task that was read as its owner.

use std::sync::Arc;

use super::sql::{Row, context_tasks, unfinished, unreadable};
use super::{Result, Store};
use crate::machine::{Event, Hidden, HiddenIn, RequestOptions, Task};
use a2a_wire::{Message, TaskView};

/// Reads of more bytes than this are moved off the request thread.
pub(super) const QUICK_BYTES: u64 = 256 * 1024;

/// The task that holds a caller's message.
pub struct Logged {
    pub task_id: String,
    pub digest: String,
}

impl Store {
    pub async fn task(&self, owner: &str, id: &str) -> Result<Option<Task>> {
        let sql = "SELECT id, body FROM a2a_tasks WHERE agent = $1 AND id = $2 AND owner || '' = $3";
        self.query_for(owner, self.sql(sql, [id.into(), owner.into()]))
            .await?
            .first()
            .map(|row| self.task_in(row))
            .transpose()
    }

    pub async fn find_message(&self, key: &str) -> Result<Option<Logged>> {
        let sql = "SELECT task, message_digest FROM a2a_log WHERE agent = $1 AND message_key = $2";
        let rows = self.query(self.sql(sql, [key.into()])).await?;
        rows.first().map(|row| Ok(Logged { task_id: row.text(0)?.into(), digest: row.text(1)?.into() })).transpose()
    }

    /// The context's newest task, and how many of its tasks are unfinished.
    pub async fn context(&self, owner: &str, id: &str) -> Result<Option<(Task, i64)>> {
        let sql = concat!(
            "SELECT id, body, (SELECT COUNT(*) FROM ",
            context_tasks!("state"),
            " c WHERE state IN ",
            unfinished!(),
            ") FROM a2a_tasks WHERE agent = $1 AND owner = $2 AND context = $3 ORDER BY ordinal DESC LIMIT 1"
        );
        let rows = self.query_for(owner, self.sql(sql, [owner.into(), id.into()]).in_index_order()).await?;
        rows.first().map(|row| Ok((self.task_in(row)?, row.int(2)?))).transpose()
    }

    /// The task as its caller sees it, at the version that was read.
    pub async fn view(&self, task: &Task) -> Result<TaskView> {
        let mut view = self.content(task, task.version).await?;
        if !task.long_status {
            view.status = task.status.clone();
        }
        if task.payment.is_some() && task.state().is_terminal() {
            Box::pin(self.show_refund(task, &mut view)).await?;
        }
        Ok(view)
    }

    /// The task's messages and artifacts as of a version. The status is only right if it is a long one.
    pub async fn content(&self, task: &Task, version: i64) -> Result<TaskView> {
        let sql = "SELECT events FROM a2a_log WHERE agent = $1 AND task = $2 AND version <= $3 AND content = 1 ORDER BY version";
        let statement = self.sql(sql, [(&task.id).into(), version.into()]).slow_if(task.size > QUICK_BYTES);
        let mut view = TaskView { id: task.id.clone(), context_id: task.context_id.clone(), ..TaskView::default() };
        for row in self.query_for(&task.caller.owner, statement).await? {
            self.events_in(task, &row, 0)?.into_iter().for_each(|event| event.fold_into(&mut view));
        }
        Ok(view)
    }

    pub(super) fn events_in(&self, task: &Task, row: &Row, column: usize) -> Result<Vec<Event>> {
        self.unreadable.note(&task.id, row.json(column))
    }

    /// The events of the versions after `after`, up to the task's.
    pub async fn events(&self, task: &Task, after: i64) -> Result<Vec<Event>> {
        let sql = "SELECT events FROM a2a_log WHERE agent = $1 AND task = $2 AND version > $3 AND version <= $4 ORDER BY version";
        let statement = self.sql(sql, [(&task.id).into(), after.into(), task.version.into()]);
        let mut events = Vec::new();
        for row in self.query_for(&task.caller.owner, statement.slow_if(task.size > QUICK_BYTES)).await? {
            events.append(&mut self.events_in(task, &row, 0)?);
        }
        Ok(events)
    }

    /// The caller's message that was logged under this version, with what its request said beside it.
    pub async fn message(&self, task: &Task, version: i64) -> Result<Option<(Message, RequestOptions)>> {
        let sql = "SELECT events, request FROM a2a_log WHERE agent = $1 AND task = $2 AND version = $3";
        let statement = self.sql(sql, [(&task.id).into(), version.into()]).slow_if(task.size > QUICK_BYTES);
        let Some(row) = self.query_for(&task.caller.owner, statement).await?.pop() else { return Ok(None) };
        let options = row.optional_json(1)?.unwrap_or_default();
        let message = self.events_in(task, &row, 0)?.iter().find_map(Event::as_message).cloned();
        Ok(message.map(|message| (message, options)))
    }

    /// What the task keeps from its caller.
    pub async fn hidden(&self, task: &Task) -> Result<Arc<Hidden>> {
        let (since, bytes) = match &task.hidden {
            HiddenIn::Nowhere => return Ok(Arc::default()),
            HiddenIn::Task(hidden) => return Ok(Arc::clone(hidden)),
            HiddenIn::Log { since, bytes } => (*since, *bytes),
        };
        let sql = "SELECT hidden FROM a2a_log WHERE agent = $1 AND task = $2 AND version BETWEEN $3 AND $4
                   AND hidden IS NOT NULL ORDER BY version";
        let statement = self.sql(sql, [(&task.id).into(), since.into(), task.version.into()]);
        let mut hidden = Hidden::default();
        for row in self.query_for(&task.caller.owner, statement.slow_if(bytes > QUICK_BYTES)).await? {
            self.unreadable.note(&task.id, row.json::<Vec<_>>(0))?.into_iter().for_each(|entry| hidden.add(entry));
        }
        // Going on with no prompts would resume the agent as if all had been answered.
        let found = (hidden != Hidden::default()).then(|| Arc::new(hidden));
        self.unreadable.note(&task.id, found.ok_or_else(|| unreadable("its prompts or output are not in the log")))
    }
}
