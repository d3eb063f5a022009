//! Webhooks, and how far each has been delivered.

use super::batch::Write;
use super::sql::{Statement, Value};
use super::{Result, Store};
use crate::machine::{Change, Event, Task, WebhookEdit};
use a2a_wire::{PushConfig, Time};

/// A webhook that is deleted and set again starts past every revision that it had, which fences its old deliverer.
const REVISIONS_PER_VERSION: i64 = 1_000_000;

/// A webhook with events to deliver.
pub struct DueWebhook {
    pub config: PushConfig,
    pub lane: String,
    pub v03: bool,
    pub delivered: i64,
    pub sent: i64,
    pub failures: i64,
    revision: i64,
    context_id: String,
}

impl Store {
    pub(super) fn webhook_statements(&self, change: &Change<'_>) -> impl Iterator<Item = Statement> {
        let task = &change.task;
        let edit = change.webhook.as_ref().map(|edit| match edit {
            // An edited webhook keeps its place in the log, and is tried again at once.
            WebhookEdit::Set { config, v03, lane } => self.sql(
                "INSERT INTO a2a_webhooks (agent, task, id, lane, v03, config, target, delivered, sent, failures, revision)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $7, 0, 0, $8) ON CONFLICT (agent, task, id) DO UPDATE
                 SET lane = excluded.lane, v03 = excluded.v03, config = excluded.config, failures = 0,
                     revision = a2a_webhooks.revision + 1, due = CASE WHEN a2a_webhooks.due IS NOT NULL THEN 0 END
                 WHERE a2a_webhooks.config <> excluded.config OR a2a_webhooks.v03 <> excluded.v03",
                [(&task.id).into(), (&config.id).into(), lane.into(), i64::from(*v03).into(), Value::json(config), (task.version - 1).into(), (task.version * REVISIONS_PER_VERSION).into()],
            ),
            WebhookEdit::Delete(id) => {
                self.sql("DELETE FROM a2a_webhooks WHERE agent = $1 AND task = $2 AND id = $3", [(&task.id).into(), id.into()])
            }
        });
        let announce = change.feeds_webhooks().then(|| {
            let sql = "UPDATE a2a_webhooks SET target = $3, due = COALESCE(due, $4) WHERE agent = $1 AND task = $2";
            self.sql(sql, [(&task.id).into(), task.version.into(), crate::clock::now().0.into()])
        });
        edit.into_iter().chain(announce)
    }

    pub async fn webhooks(&self, task: &Task) -> Result<Vec<PushConfig>> {
        let sql = "SELECT config FROM a2a_webhooks WHERE agent = $1 AND task = $2 ORDER BY id";
        self.query_for(&task.caller.owner, self.sql(sql, [(&task.id).into()]))
            .await?
            .iter()
            .map(|row| row.json(0))
            .collect()
    }

    /// Webhooks that are due, that no other replica is delivering, and that share no digest with `full_lanes`.
    pub async fn due_webhooks(
        &self,
        now: Time,
        lease: &str,
        full_lanes: &str,
        limit: usize,
    ) -> Result<Vec<DueWebhook>> {
        // A lane is two digests of 22 characters. Both databases have REPLACE, and a list that it leaves unchanged
        // lacks the digest. The last condition leaves out a webhook that an import has added ahead of its task.
        let sql = "SELECT w.task, config, lane, v03, delivered, sent, failures, revision,
                          (SELECT t.context FROM a2a_tasks t WHERE t.agent = $1 AND t.id = w.task)
                   FROM a2a_webhooks w WHERE agent = $1 AND due <= $2
                   AND REPLACE($4, SUBSTR(lane, 1, 22), '') = $4 AND REPLACE($4, SUBSTR(lane, 24), '') = $4
                   AND NOT EXISTS (SELECT 1 FROM a2a_replicas r WHERE r.agent = $1 AND r.lease = w.lease AND r.lease <> $3)
                   AND EXISTS (SELECT 1 FROM a2a_tasks t WHERE t.agent = $1 AND t.id = w.task)
                   ORDER BY due LIMIT $5";
        let params = [now.0.into(), lease.into(), full_lanes.into(), self.unreadable.widen(limit).into()];
        let read = |row: &super::Row| {
            Ok(DueWebhook {
                config: row.json(1)?,
                lane: row.text(2)?.into(),
                v03: row.int(3)? == 1,
                delivered: row.int(4)?,
                sent: row.int(5)?,
                failures: row.int(6)?,
                revision: row.int(7)?,
                context_id: row.text(8)?.into(),
            })
        };
        Ok(self.readable(&self.query(self.sql(sql, params).slow_if(true)).await?, read).collect())
    }

    /// Fails with a conflict if the webhook changed since it was read.
    pub async fn claim_webhook(&self, webhook: &mut DueWebhook, lease: &str) -> Result<()> {
        self.update_webhook(webhook, lease, "lease = $5", [lease.into()]).await
    }

    /// Stores the webhook's progress. With `retry_at` it is also let go, to be due then if anything is left.
    pub async fn save_webhook(&self, webhook: &mut DueWebhook, lease: &str, retry_at: Option<Time>) -> Result<()> {
        let progress = [webhook.delivered.into(), webhook.sent.into(), webhook.failures.into()];
        match retry_at {
            None => self.update_webhook(webhook, lease, "delivered = $5, sent = $6, failures = $7", progress).await,
            Some(time) => {
                let set = "delivered = $5, sent = $6, failures = $7, lease = NULL, due = CASE WHEN target > $5 THEN CAST($8 AS BIGINT) END";
                self.update_webhook(webhook, lease, set, progress.into_iter().chain([time.0.into()])).await
            }
        }
    }

    async fn update_webhook(
        &self,
        webhook: &mut DueWebhook,
        lease: &str,
        set: &str,
        values: impl IntoIterator<Item = Value>,
    ) -> Result<()> {
        let sql = format!(
            "UPDATE a2a_webhooks SET revision = revision + 1, {set} WHERE agent = $1 AND task = $2 AND id = $3 AND revision = $4"
        );
        let key = [(&webhook.config.task_id).into(), (&webhook.config.id).into(), webhook.revision.into()];
        let statements = vec![self.sql(sql, key.into_iter().chain(values)).guard()];
        self.commit(Write {
            statements,
            order: webhook.context_id.clone(),
            fence: Some((self.agent, lease.into())),
            ..Write::default()
        })
        .await?;
        webhook.revision += 1;
        Ok(())
    }

    /// The first version after `after` that logged something, up to the task's, with its events.
    pub async fn next_events(&self, task: &Task, after: i64) -> Result<Option<(i64, Vec<Event>)>> {
        let sql = "SELECT version, events FROM a2a_log WHERE agent = $1 AND task = $2 AND version > $3 AND version <= $4 ORDER BY version LIMIT 1";
        let statement = self.sql(sql, [(&task.id).into(), after.into(), task.version.into()]);
        let rows = self.query_for(&task.caller.owner, statement.slow_if(task.size > super::read::QUICK_BYTES)).await?;
        rows.first().map(|row| Ok((row.int(0)?, self.events_in(task, row, 1)?))).transpose()
    }
}
