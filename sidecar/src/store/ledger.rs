//! The ledger, and the room that unpaid tasks take.

use super::sql::{Statement, Value, Write};
use super::{Result, Store, StoreError};
use crate::machine::payment::{Booking, LedgerEntry, LedgerStatus};
use a2a_wire::Time;

const PAGE: i64 = 500;

impl Store {
    pub(super) fn ledger_statements(&self, booking: &Booking) -> Vec<Statement> {
        let Booking { claim, claims, entry } = booking;
        let row = [claim.into(), entry.status.name().into(), Value::json(entry)];
        if !claims {
            return vec![
                self.sql("UPDATE a2a_ledger SET status = $3, body = $4 WHERE agent = $1 AND claim = $2", row).guard(),
            ];
        }
        let insert = "INSERT INTO a2a_ledger (agent, claim, status, body, task, created) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING";
        vec![
            Statement::new("INSERT INTO a2a_claims VALUES ($1) ON CONFLICT DO NOTHING", vec![claim.into()]).guard(),
            self.sql(insert, row.into_iter().chain([(&entry.task_id).into(), entry.time.0.into()])).guard(),
        ]
    }

    /// An imported ledger has claims that `a2a_claims` lacks.
    pub async fn is_claimed(&self, claim: &str) -> Result<bool> {
        let sql = "SELECT claim FROM a2a_claims WHERE claim = $2 UNION ALL SELECT claim FROM a2a_ledger WHERE agent = $1 AND claim = $2";
        Ok(!self.query(self.sql(sql, [claim.into()])).await?.is_empty())
    }

    /// Passes every entry to `each`, oldest first.
    pub async fn ledger(&self, mut each: impl FnMut(LedgerEntry) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let sql = "SELECT created, claim, body FROM a2a_ledger WHERE agent = $1 AND (created, claim) > ($2, $3) ORDER BY created, claim LIMIT $4";
        let mut after = [Value::Int(-1), "".into()];
        loop {
            let rows = self.query(self.sql(sql, after.into_iter().chain([PAGE.into()]))).await?;
            rows.iter().try_for_each(|row| each(row.json(2)?))?;
            let Some(last) = rows.last() else { return Ok(()) };
            after = [last.int(0)?.into(), last.text(1)?.into()];
        }
    }

    /// The numbers of payments whose outcome is unknown, and of refunds due.
    pub async fn open_payments(&self) -> Result<(i64, i64)> {
        let sql =
            "SELECT COUNT(CASE WHEN status = 'unknown' THEN 1 END), COUNT(CASE WHEN status = 'refund-due' THEN 1 END)
                   FROM a2a_ledger WHERE agent = $1 AND status IN ('unknown', 'refund-due')";
        let rows = self.query(self.sql(sql, []).slow_if(true)).await?;
        rows.first().map_or(Ok((0, 0)), |row| Ok((row.int(0)?, row.int(1)?)))
    }

    /// Says whether the task had a refund due.
    pub async fn mark_refunded(&self, task_id: &str) -> Result<bool> {
        let sql = "SELECT claim, body FROM a2a_ledger WHERE agent = $1 AND status IN ('unknown', 'refund-due') AND status = 'refund-due' AND task = $2";
        let Some(row) = self.query(self.sql(sql, [task_id.into()])).await?.pop() else { return Ok(false) };
        let entry = LedgerEntry { status: LedgerStatus::Refunded, ..row.json(1)? };
        self.commit(self.ledger_statements(&Booking { claim: row.text(0)?.into(), claims: false, entry }).into())
            .await
            .map(|()| true)
    }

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
             AND unpaid IS NOT NULL AND state IN (4, 5, 7) AND work = 0 AND updated < $2 AND ({needed} OR {deletable})
             LIMIT {PAGE}"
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
