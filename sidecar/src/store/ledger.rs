//! The ledger: one entry for each payment authorization that was accepted.

use super::sql::{Statement, Value};
use super::{Result, Store};
use crate::machine::payment::{Booking, LedgerEntry, LedgerStatus};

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

    /// Passes every entry that can be read to `each`, oldest first. Gives the claims of those that cannot.
    pub async fn ledger(&self, mut each: impl FnMut(LedgerEntry) -> anyhow::Result<()>) -> anyhow::Result<Vec<String>> {
        let sql = "SELECT created, claim, body FROM a2a_ledger WHERE agent = $1 AND (created, claim) > ($2, $3) ORDER BY created, claim LIMIT $4";
        let (mut after, mut skipped) = ([Value::Int(-1), "".into()], Vec::new());
        loop {
            let rows = self.query(self.sql(sql, after.into_iter().chain([PAGE.into()]))).await?;
            for row in &rows {
                match row.json(2) {
                    Ok(entry) => each(entry)?,
                    Err(_) => skipped.push(row.text(1)?.into()),
                }
            }
            let Some(last) = rows.last() else { return Ok(skipped) };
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
}
