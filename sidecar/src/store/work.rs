//! The sidecar's own reads, across owners: which tasks are owed something.

use a2a_wire::Time;

use super::sql::{Row, Statement, Value, unfinished, unreadable};
use super::{Result, Store};
use crate::machine::Task;

pub struct Running {
    pub task_id: String,
    pub version: i64,
    pub lease: String,
}

impl Store {
    /// For the sidecar's own work on a task, never for a caller's request.
    pub async fn any_task(&self, id: &str) -> Result<Option<Task>> {
        self.query(self.task_by_id(id)).await?.first().map(|row| self.task_in(row)).transpose()
    }

    /// [`Self::any_task`], which skips a task that this sidecar cannot read or must not rewrite.
    pub async fn changeable_task(&self, id: &str) -> Result<Option<Task>> {
        Ok(self.changeable(&self.query(self.task_by_id(id)).await?, 1).pop())
    }

    fn task_by_id(&self, id: &str) -> Statement {
        self.sql("SELECT id, body FROM a2a_tasks WHERE agent = $1 AND id = $2", [id.into()])
    }

    /// The rule for who may start a task. Gives the ready tasks that `replica` may start, oldest first: those with
    /// no unfinished task ahead of them, and whose context's home is this replica, or none that still takes turns.
    pub async fn ready(&self, replica: &str, limit: usize) -> Result<Vec<Task>> {
        // `work > 0` is the index's condition, which SQLite does not infer from `work = 1`.
        let sql = concat!(
            "SELECT t.id, t.body FROM a2a_tasks t WHERE t.agent = $1 AND t.work > 0 AND t.work = 1
             AND (t.ordinal = 0 OR NOT EXISTS (
                  SELECT 1 FROM a2a_tasks p WHERE p.agent = $1 AND p.owner = t.owner AND p.context = t.context
                  AND p.ordinal < t.ordinal AND p.state IN ",
            unfinished!(),
            "))
             AND NOT EXISTS (
                  SELECT 1 FROM a2a_replicas r WHERE r.agent = $1 AND r.name <> $3 AND r.draining = 0 AND r.name = (
                  SELECT p.home FROM a2a_tasks p WHERE p.agent = $1 AND p.owner = t.owner AND p.context = t.context
                  AND p.ordinal <= t.ordinal AND p.home IS NOT NULL ORDER BY p.ordinal DESC LIMIT 1))
             ORDER BY t.id LIMIT $2"
        );
        self.first_changeable(sql, limit, replica.into()).await
    }

    pub async fn running(&self) -> Result<Vec<Running>> {
        let sql = "SELECT id, version, COALESCE(lease, '') FROM a2a_tasks WHERE agent = $1 AND work > 0 AND work = 2";
        let read =
            |row: &Row| Ok(Running { task_id: row.text(0)?.into(), version: row.int(1)?, lease: row.text(2)?.into() });
        Ok(self.readable(&self.query(self.sql(sql, [])).await?, read).collect())
    }

    pub async fn due(&self, now: Time, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT id, body FROM a2a_tasks WHERE agent = $1 AND due <= $3 ORDER BY due LIMIT $2";
        self.first_changeable(sql, limit, now.0.into()).await
    }

    /// `$2` of the query is its limit, and `$3` is `value`.
    async fn first_changeable(&self, sql: &'static str, limit: usize, value: Value) -> Result<Vec<Task>> {
        let rows = self.query(self.sql(sql, [self.unreadable.widen(limit).into(), value])).await?;
        Ok(self.changeable(&rows, limit))
    }

    fn changeable(&self, rows: &[Row], limit: usize) -> Vec<Task> {
        let read = |row: &Row| match self.task_in(row)? {
            task if task.has_unknown_fields => Err(unreadable("it has fields that only a newer sidecar knows")),
            task => Ok(task),
        };
        self.readable(rows, read).take(limit).collect()
    }
}
