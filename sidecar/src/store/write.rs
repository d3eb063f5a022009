//! Stores a change to a task.

use super::format::row;
use super::sql::{Statement, Value, Write, unreadable};
use super::{Notice, Result, Store, transcript};
use crate::machine::{Change, Event, Task, Work};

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
    pub async fn save(&self, change: &mut Change<'_>, message: Option<&MessageKey>, lease: &str) -> Result<()> {
        self.save_under(change, message, Some(lease)).await
    }

    pub(super) async fn save_under(
        &self,
        change: &mut Change<'_>,
        message: Option<&MessageKey>,
        lease: Option<&str>,
    ) -> Result<()> {
        if change.task.has_unknown_fields {
            let refusal = unreadable("it has fields that only a newer sidecar knows, so this one leaves it as it is");
            return self.unreadable.note(&change.task.id, Err(refusal));
        }
        // Another replica may have seen the switch of format before this one.
        let upgraded = self.is_upgraded() || !change.task.hidden.is_outside_log();
        if upgraded {
            change.move_hidden_to_log();
        }
        let task = &change.task;
        let mut statements = Vec::with_capacity(3);
        if task.version == 1 && task.ordinal > 0 {
            // Holds the context against retention, which could be deleting it at this moment.
            let sql = "UPDATE a2a_tasks SET version = version WHERE agent = $1 AND owner = $2 AND context = $3 AND ordinal = $4";
            let previous = [(&task.caller.owner).into(), (&task.context_id).into(), (task.ordinal - 1).into()];
            statements.push(self.sql(sql, previous).guard());
        }
        statements.push(self.task_row(task, upgraded));
        if !change.events.is_empty() || !change.notes.is_empty() || !change.hidden_entries.is_empty() {
            statements.push(self.log_row(change, message, upgraded));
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
        let (order, fence) = (task.context_id.clone(), lease.map(|lease| (self.agent, lease.to_owned())));
        self.commit(Write { statements, order, fence, notice }).await
    }

    fn task_row(&self, task: &Task, upgraded: bool) -> Statement {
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
            if upgraded { Value::json(task) } else { row::in_format_1(task).text().into() },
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

    fn log_row(&self, change: &Change<'_>, message: Option<&MessageKey>, upgraded: bool) -> Statement {
        let sql =
            "INSERT INTO a2a_log (agent, task, version, content, message_key, message_digest, events, hidden, request,
                                        notes, quotes_message, quotes_reply)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT DO NOTHING";
        let params = [
            (&change.task.id).into(),
            change.task.version.into(),
            i64::from(change.events.iter().any(Event::is_content)).into(),
            message.map(|message| &message.key).into(),
            message.map(|message| &message.digest).into(),
            Value::json(&change.events),
            (!change.hidden_entries.is_empty()).then(|| Value::json(&change.hidden_entries)).into(),
            change.request.as_ref().map(Value::json).into(),
        ];
        self.sql(sql, params.into_iter().chain(transcript::columns(change, upgraded))).guard()
    }
}
