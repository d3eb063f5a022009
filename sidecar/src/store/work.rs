//! The sidecar's own reads, across owners: which tasks are owed something.

use super::sql::Statement;
use super::{Result, Store};
use crate::machine::Task;
use a2a_wire::Time;

pub struct Running {
    pub task_id: String,
    pub version: i64,
    pub lease: String,
}

impl Store {
    /// For the sidecar's own work on a task, never for a caller's request.
    pub async fn any_task(&self, id: &str) -> Result<Option<Task>> {
        Ok(self.tasks(self.sql("SELECT body FROM a2a_tasks WHERE agent = $1 AND id = $2", [id.into()])).await?.pop())
    }

    /// Ready tasks that `replica` may start, oldest first: those with no unfinished task ahead of them, and
    /// whose context's home is this replica, or none that still takes turns.
    pub async fn ready(&self, replica: &str, limit: i64) -> Result<Vec<Task>> {
        let sql = "SELECT t.body FROM a2a_tasks t WHERE t.agent = $1 AND t.work > 0 AND t.work = 1
                   AND (t.ordinal = 0 OR NOT EXISTS (
                        SELECT 1 FROM a2a_tasks p WHERE p.agent = $1 AND p.owner = t.owner AND p.context = t.context
                        AND p.ordinal < t.ordinal AND p.state IN (1, 2, 6, 8)))
                   AND NOT EXISTS (
                        SELECT 1 FROM a2a_replicas r WHERE r.agent = $1 AND r.name <> $2 AND r.draining = 0 AND r.name = (
                        SELECT p.home FROM a2a_tasks p WHERE p.agent = $1 AND p.owner = t.owner AND p.context = t.context
                        AND p.ordinal <= t.ordinal AND p.home IS NOT NULL ORDER BY p.ordinal DESC LIMIT 1))
                   ORDER BY t.id LIMIT $3";
        self.tasks(self.sql(sql, [replica.into(), limit.into()])).await
    }

    pub async fn running(&self) -> Result<Vec<Running>> {
        let sql = "SELECT id, version, lease FROM a2a_tasks WHERE agent = $1 AND work > 0 AND work = 2";
        let rows = self.query(self.sql(sql, [])).await?;
        let read = |row: &super::Row| {
            Ok(Running { task_id: row.text(0)?.into(), version: row.int(1)?, lease: row.text(2)?.into() })
        };
        rows.iter().map(read).collect()
    }

    pub async fn due(&self, now: Time, limit: i64) -> Result<Vec<Task>> {
        let sql = "SELECT body FROM a2a_tasks WHERE agent = $1 AND due <= $2 ORDER BY due LIMIT $3";
        self.tasks(self.sql(sql, [now.0.into(), limit.into()])).await
    }

    async fn tasks(&self, statement: Statement) -> Result<Vec<Task>> {
        self.query(statement).await?.iter().map(|row| row.json(0)).collect()
    }
}
