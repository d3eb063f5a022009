//! Tasks that nobody has paid for: the room that they take, and their early deletion.

use a2a_wire::Time;

use super::batch::{Usage, Write};
use super::counts::{Counts, LOG_BYTES, TASK_BYTES};
use super::sql::{Row, unsuccessful};
use super::{Result, Store, StoreError};

const PAGE: i64 = 500;

/// A condition on `t`: its context has a task after the first that meets `condition`.
fn has_later(condition: &str) -> String {
    format!(
        "(SELECT p.id FROM a2a_tasks p WHERE p.agent = $1 AND p.owner = t.owner AND p.context = t.context
          AND p.ordinal > 0 AND {condition} ORDER BY p.ordinal LIMIT 1) IS NOT NULL"
    )
}

fn deletable() -> String {
    format!("(t.home IS NULL AND (t.ordinal > 0 OR NOT {}))", has_later("true"))
}

impl Store {
    /// The bytes that unpaid tasks take: everyone's, and this owner's.
    pub async fn unpaid_bytes(&self, owner: &str) -> Result<(u64, u64)> {
        let sql = "SELECT CAST(COALESCE(SUM(unpaid), 0) AS BIGINT), CAST(COALESCE(SUM(CASE WHEN owner = $2 THEN unpaid END), 0) AS BIGINT)
                   FROM a2a_tasks WHERE agent = $1 AND unpaid IS NOT NULL";
        let rows = self.query_for(owner, self.sql(sql, [owner.into()]).slow_if(true)).await?;
        rows.first().map_or(Ok((0, 0)), |row| Ok((row.int(0)?.unsigned_abs(), row.int(1)?.unsigned_abs())))
    }

    /// Deletes the tasks that ended unpaid before `cutoff`. One that its context needs only loses its log.
    pub async fn expire_unpaid(&self, cutoff: Time) -> Result<()> {
        // A task that ran closes its context, and retention finds a context by its first task.
        let needed = format!("(t.home IS NOT NULL OR t.ordinal = 0 AND {})", has_later("p.home IS NOT NULL"));
        let find = format!(
            "SELECT id, owner, context, state, CAST({LOG_BYTES} AS BIGINT), CAST(CASE WHEN {needed} THEN 1 ELSE 0 END AS BIGINT)
             FROM a2a_tasks t WHERE t.agent = $1 AND unpaid IS NOT NULL AND state IN {} AND work = 0 AND updated < $2
             AND ({needed} OR {}) LIMIT {PAGE}",
            unsuccessful!(),
            deletable()
        );
        loop {
            let rows =
                self.query(self.sql(find.clone(), [cutoff.0.into()]).routine().slow_if(true).in_index_order()).await?;
            let deletions = rows.iter().map(async |row| self.commit(self.unpaid_deletion(row)?).await);
            let results = futures_util::future::join_all(deletions).await;
            if !results.iter().any(Result::is_ok) {
                return results
                    .into_iter()
                    .find(|result| !matches!(result, Err(StoreError::Conflict)))
                    .unwrap_or(Ok(()));
            }
        }
    }

    /// Spares a task that ended unpaid its early deletion, since its caller may come back for a refund.
    pub async fn keep_unpaid(&self, id: &str) -> Result<()> {
        let sql = "UPDATE a2a_tasks SET unpaid = NULL WHERE agent = $1 AND id = $2";
        self.commit(vec![self.sql(sql, [id.into()])].into()).await
    }

    fn unpaid_deletion(&self, row: &Row) -> Result<Write> {
        let (id, mut change) = (row.text(0)?, Counts::default());
        change.bytes -= row.int(4)?;
        let on_task = |sql: String| self.sql(sql, [id.into()]);
        // This first waits for a send that holds the task. The deletion gives way if that added another.
        let claim = "UPDATE a2a_tasks SET unpaid = NULL WHERE agent = $1 AND id = $2 AND unpaid + 0 IS NOT NULL";
        let mut statements = vec![on_task(claim.into()).guard()];
        if row.int(5)? == 0 {
            let delete = format!("DELETE FROM a2a_tasks AS t WHERE t.agent = $1 AND t.id = $2 AND {}", deletable());
            statements.push(on_task(delete).guard());
            change.add_tasks(row.int(3)?, -1);
            change.bytes -= TASK_BYTES;
        }
        let rest =
            ["a2a_log", "a2a_webhooks"].map(|table| format!("DELETE FROM {table} WHERE agent = $1 AND task = $2"));
        statements.extend(rest.map(on_task));
        let usage = Some(Usage { agent: self.agent, owner: row.text(1)?.into(), change, ceiling: None });
        Ok(Write { statements, order: row.text(2)?.into(), usage, ..Write::default() })
    }
}
