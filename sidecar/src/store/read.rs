//! Reads on a caller's behalf. Each takes the owner, or a task that was read as its owner.

use std::fmt::Write as _;

use super::sql::Value;
use super::{Result, Store};
use crate::machine::{Event, Past, Task};
use a2a_wire::{Message, State, TaskView, Time};

/// Reads of more bytes than this are moved off the request thread.
pub(super) const QUICK_BYTES: u64 = 256 * 1024;

/// The task that holds a caller's message.
pub struct Logged {
    pub task_id: String,
    pub digest: String,
}

/// A place in the order of a listing.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    pub updated: Time,
    pub id: String,
}

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub context_id: Option<String>,
    pub state: Option<State>,
    pub updated_since: Option<Time>,
}

impl Store {
    pub async fn task(&self, owner: &str, id: &str) -> Result<Option<Task>> {
        let sql = "SELECT body FROM a2a_tasks WHERE agent = $1 AND id = $2 AND owner || '' = $3";
        self.query(self.sql(sql, [id.into(), owner.into()])).await?.first().map(|row| row.json(0)).transpose()
    }

    pub async fn find_message(&self, key: &str) -> Result<Option<Logged>> {
        let sql = "SELECT task, message_digest FROM a2a_log WHERE agent = $1 AND message_key = $2";
        let rows = self.query(self.sql(sql, [key.into()])).await?;
        rows.first().map(|row| Ok(Logged { task_id: row.text(0)?.into(), digest: row.text(1)?.into() })).transpose()
    }

    /// The context's newest task, and how many of its tasks are unfinished.
    pub async fn context(&self, owner: &str, id: &str) -> Result<Option<(Task, i64)>> {
        let sql = "SELECT body, (SELECT COUNT(*) FROM a2a_tasks
                                 WHERE agent = $1 AND owner = $2 AND context = $3 AND state IN (1, 2, 6, 8))
                   FROM a2a_tasks WHERE agent = $1 AND owner = $2 AND context = $3 ORDER BY ordinal DESC LIMIT 1";
        let rows = self.query(self.sql(sql, [owner.into(), id.into()])).await?;
        rows.first().map(|row| Ok((row.json(0)?, row.int(1)?))).transpose()
    }

    /// The task as its caller sees it, at the version that was read.
    pub async fn view(&self, task: &Task) -> Result<TaskView> {
        let sql = "SELECT events FROM a2a_log WHERE agent = $1 AND task = $2 AND version <= $3 AND content = 1 ORDER BY version";
        let statement = self.sql(sql, [(&task.id).into(), task.version.into()]).slow_if(task.size > QUICK_BYTES);
        let mut view = TaskView { id: task.id.clone(), context_id: task.context_id.clone(), ..TaskView::default() };
        for row in self.query(statement).await? {
            row.json::<Vec<Event>>(0)?.into_iter().for_each(|event| event.fold_into(&mut view));
        }
        if !task.long_status {
            view.status = task.status.clone();
        }
        Ok(view)
    }

    /// The events of the versions after `after`, up to the task's.
    pub async fn events(&self, task: &Task, after: i64) -> Result<Vec<Event>> {
        let sql = "SELECT events FROM a2a_log WHERE agent = $1 AND task = $2 AND version > $3 AND version <= $4 ORDER BY version";
        let statement = self.sql(sql, [(&task.id).into(), after.into(), task.version.into()]);
        let mut events = Vec::new();
        for row in self.query(statement.slow_if(task.size > QUICK_BYTES)).await? {
            events.append(&mut row.json(0)?);
        }
        Ok(events)
    }

    /// The caller's message that was logged under this version.
    pub async fn message(&self, task: &Task, version: i64) -> Result<Option<Message>> {
        let sql = "SELECT events FROM a2a_log WHERE agent = $1 AND task = $2 AND version = $3";
        let statement = self.sql(sql, [(&task.id).into(), version.into()]).slow_if(task.size > QUICK_BYTES);
        let events: Option<Vec<Event>> = self.query(statement).await?.first().map(|row| row.json(0)).transpose()?;
        let mut events = events.into_iter().flatten();
        Ok(events.find_map(|event| if let Event::Message(message) = event { Some(message) } else { None }))
    }

    /// The tasks of the context that ran, oldest first, ending with this one.
    pub async fn transcript(&self, task: &Task) -> Result<Vec<Past>> {
        let sql = "SELECT t.ordinal, t.state, l.notes FROM a2a_tasks t
                   LEFT JOIN a2a_log l ON l.agent = t.agent AND l.task = t.id AND l.notes IS NOT NULL AND (t.state = 3 OR t.ordinal = $4)
                   WHERE t.agent = $1 AND t.owner = $2 AND t.context = $3 AND t.ordinal <= $4 AND t.home IS NOT NULL
                   ORDER BY t.ordinal, l.version";
        let statement = self.sql(sql, [(&task.caller.owner).into(), (&task.context_id).into(), task.ordinal.into()]);
        let mut past: Vec<Past> = Vec::new();
        for row in self.query(statement.slow_if(task.past_bytes + task.noted_bytes > QUICK_BYTES)).await? {
            let ordinal = row.int(0)?;
            if past.last().is_none_or(|last| last.ordinal != ordinal) {
                past.push(Past { ordinal, completed: row.int(1)? == State::Completed as i64, notes: Vec::new() });
            }
            if let (Some(last), Some(_)) = (past.last_mut(), row.optional_text(2)) {
                last.notes.push(row.json(2)?);
            }
        }
        Ok(past)
    }

    /// Up to `limit` matching tasks that come after `after`, newest status first, and the number of all matches.
    pub async fn list(
        &self,
        owner: &str,
        filter: &Filter,
        after: Option<&Position>,
        limit: i64,
    ) -> Result<(Vec<Task>, i64)> {
        let mut params: Vec<Value> = vec![owner.into()];
        let mut matching = String::from("FROM a2a_tasks WHERE agent = $1 AND owner = $2");
        // Within one context, `+ 0` keeps the planner off the index of all the owner's tasks.
        let updated = if filter.context_id.is_some() { "updated + 0" } else { "updated" };
        let conditions = [
            ("context", "=", filter.context_id.as_ref().map(Value::from)),
            ("state", "=", filter.state.map(|state| (state as i64).into())),
            (updated, ">=", filter.updated_since.map(|since| since.0.into())),
        ];
        for (column, operator, value) in conditions {
            if let Some(value) = value {
                params.push(value);
                let _ = write!(matching, " AND {column} {operator} ${}", params.len() + 1);
            }
        }
        let count = self.sql(format!("SELECT COUNT(*) {matching}"), params.clone()).slow_if(true);
        if let Some(after) = after {
            params.extend([after.updated.0.into(), (&after.id).into()]);
            let _ = write!(matching, " AND ({updated}, id) < (${}, ${})", params.len(), params.len() + 1);
        }
        params.push(limit.into());
        let page = format!("SELECT body {matching} ORDER BY {updated} DESC, id DESC LIMIT ${}", params.len() + 1);
        let rows = self.query(self.sql(page, params).slow_if(true)).await?;
        let total = self.query(count).await?.first().map_or(Ok(0), |row| row.int(0))?;
        Ok((rows.iter().map(|row| row.json(0)).collect::<Result<_>>()?, total))
    }
}
