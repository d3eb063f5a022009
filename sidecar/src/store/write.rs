//! Stores a change to a task.

use super::sql::{Statement, Value, Write};
use super::{Notice, Result, Store};
use crate::machine::{Change, Event, Notes, Task, Work};

/// Makes a caller's message idempotent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageKey {
    /// Unique for the agent. It is derived from the owner, so it finds only that owner's messages.
    pub key: String,
    /// Of the parts, to tell a retry from a reused id.
    pub digest: String,
}

impl Store {
    /// Fails with a conflict if the task's version, its place in the context or the message key is taken.
    pub async fn save(&self, change: &Change<'_>, message: Option<&MessageKey>, lease: &str) -> Result<()> {
        let task = &change.task;
        let mut statements = Vec::with_capacity(3);
        if task.version == 1 && task.ordinal > 0 {
            // Holds the context against retention, which could be deleting it at this moment.
            let sql = "UPDATE a2a_tasks SET version = version WHERE agent = $1 AND owner = $2 AND context = $3 AND ordinal = $4";
            let previous = [(&task.caller.owner).into(), (&task.context_id).into(), (task.ordinal - 1).into()];
            statements.push(self.sql(sql, previous).guard());
        }
        statements.push(self.task_row(task));
        if !change.events.is_empty() || change.notes != Notes::default() {
            statements.push(self.log_row(change, message));
        }
        statements.extend(change.booking.iter().flat_map(|booking| self.ledger_statements(booking)));
        statements.extend(self.webhook_statements(change));
        let ready = task.work == Work::Ready;
        // Nobody can be watching a task that did not exist.
        let notice = (self.is_shared() && (task.version > 1 || ready)).then(|| Notice {
            task: task.id.clone(),
            version: task.version,
            ready,
        });
        let (order, fence) = (task.context_id.clone(), Some((self.agent, lease.to_owned())));
        self.commit(Write { statements, order, fence, notice }).await
    }

    fn task_row(&self, task: &Task) -> Statement {
        let (work, lease) = match &task.work {
            Work::Idle => (0, None),
            Work::Ready => (1, None),
            Work::Running(lease) => (2, Some(lease)),
        };
        let changing = [
            (&task.id).into(),
            (&task.caller.owner).into(),
            task.version.into(),
            (task.state() as i64).into(),
            task.status.timestamp.0.into(),
            work.into(),
            task.home.as_ref().into(),
            lease.into(),
            task.due().map(|due| due.0).into(),
            Value::json(task),
            task.unpaid_bytes().map(u64::cast_signed).into(),
        ];
        if task.version == 1 {
            let sql = "INSERT INTO a2a_tasks (agent, id, owner, version, state, updated, work, home, lease, due, body, unpaid, context, ordinal)
                       VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) ON CONFLICT DO NOTHING";
            self.sql(sql, changing.into_iter().chain([(&task.context_id).into(), task.ordinal.into()])).guard()
        } else {
            // `owner || ''` keeps the planner on the primary key.
            let sql = "UPDATE a2a_tasks SET version = $4, state = $5, updated = $6, work = $7, home = $8, lease = $9, due = $10, body = $11, unpaid = $12
                       WHERE agent = $1 AND id = $2 AND owner || '' = $3 AND version + 1 = $4";
            self.sql(sql, changing).guard()
        }
    }

    fn log_row(&self, change: &Change<'_>, message: Option<&MessageKey>) -> Statement {
        let content = change.events.iter().any(Event::is_content);
        let notes = if change.notes == Notes::default() { Value::Null } else { Value::json(&change.notes) };
        let sql = "INSERT INTO a2a_log (agent, task, version, content, message_key, message_digest, notes, events)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING";
        let params = [
            (&change.task.id).into(),
            change.task.version.into(),
            i64::from(content).into(),
            message.map(|message| &message.key).into(),
            message.map(|message| &message.digest).into(),
            notes,
            Value::json(&change.events),
        ];
        self.sql(sql, params).guard()
    }
}
