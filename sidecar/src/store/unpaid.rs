//! Tasks that nobody has paid for: the room that they take, and their early deletion.

use a2a_wire::Time;

use super::sql::{Write, unsuccessful};
use super::{Result, Store, StoreError};

const PAGE: i64 = 500;

impl Store {
    /// The bytes that unpaid tasks take: everyone's, and this owner's.
    pub async fn unpaid_bytes(&self, owner: &str) -> Result<(u64, u64)> {
        let sql = "SELECT CAST(COALESCE(SUM(unpaid), 0) AS BIGINT), CAST(COALESCE(SUM(CASE WHEN owner = $2 THEN unpaid END), 0) AS BIGINT)
                   FROM a2a_tasks WHERE agent = $1 AND unpaid IS NOT NULL";
        let rows = self.query(self.sql(sql, [owner.into()]).slow_if(true)).await?;
        rows.first().map_or(Ok((0, 0)), |row| Ok((row.int(0)?.unsigned_abs(), row.int(1)?.unsigned_abs())))
    }

    /// Deletes the tasks that ended unpaid before `cutoff`. One that its context needs only loses its log.
    pub async fn expire_unpaid(&self, cutoff: Time) -> Result<()> {
        const LATER: &str = "SELECT 1 FROM a2a_tasks p WHERE p.agent = $1 AND p.owner = a2a_tasks.owner
                             AND p.context = a2a_tasks.context AND p.ordinal > 0";
        // A task that ran closes its context, and retention finds a context by its first task.
        let needed = format!("(home IS NOT NULL OR ordinal = 0 AND EXISTS ({LATER} AND p.home IS NOT NULL))");
        let deletable = format!("(home IS NULL AND (ordinal > 0 OR NOT EXISTS ({LATER})))");
        let find = format!(
            "SELECT id, context, CAST(CASE WHEN {needed} THEN 1 ELSE 0 END AS BIGINT) FROM a2a_tasks WHERE agent = $1
             AND unpaid IS NOT NULL AND state IN {} AND work = 0 AND updated < $2 AND ({needed} OR {deletable})
             LIMIT {PAGE}",
            unsuccessful!()
        );
        loop {
            let rows = self.query(self.sql(find.clone(), [cutoff.0.into()]).slow_if(true)).await?;
            let mut deletions = Vec::new();
            for row in &rows {
                let id = row.text(0)?;
                let on_task = |sql: String| self.sql(sql, [id.into()]);
                // This first waits for a send that holds the task. The deletion gives way if that added another.
                let mut statements =
                    vec![on_task("UPDATE a2a_tasks SET unpaid = NULL WHERE agent = $1 AND id = $2".into())];
                if row.int(2)? == 0 {
                    statements.push(
                        on_task(format!("DELETE FROM a2a_tasks WHERE agent = $1 AND id = $2 AND {deletable}")).guard(),
                    );
                }
                statements.extend(
                    ["a2a_log", "a2a_webhooks"]
                        .map(|table| on_task(format!("DELETE FROM {table} WHERE agent = $1 AND task = $2"))),
                );
                deletions.push(self.commit(Write { statements, order: row.text(1)?.into(), ..Write::default() }));
            }
            let results = futures_util::future::join_all(deletions).await;
            if !results.iter().any(Result::is_ok) {
                return results
                    .into_iter()
                    .find(|result| !matches!(result, Err(StoreError::Conflict)))
                    .unwrap_or(Ok(()));
            }
        }
    }
}
