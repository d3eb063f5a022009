//! Deletes contexts whose last task ended long enough ago.

use futures_util::future::join_all;

use super::sql::{Value, Write, unfinished};
use super::{Result, Store, StoreError};
use crate::ids;
use a2a_wire::Time;

const PAGE: i64 = 200;

impl Store {
    /// Deletes every context with no status since `cutoff` and nothing left to do. Gives their number.
    pub async fn expire(&self, cutoff: Time) -> Result<usize> {
        // Ids start with the time, so the candidates are a range of the primary key.
        // The last column is the context's newest ordinal, or -1 if the context is still needed.
        let sql = concat!(
            "SELECT t.id, t.owner, t.context, (
                 SELECT CASE WHEN MAX(CASE WHEN p.updated >= $4 OR p.work > 0 OR p.due IS NOT NULL OR p.state IN ",
            unfinished!(),
            " THEN 1 ELSE 0 END) = 0 THEN MAX(p.ordinal) ELSE -1 END
                 FROM a2a_tasks p WHERE p.agent = $1 AND p.owner = t.owner AND p.context = t.context)
             FROM a2a_tasks t WHERE t.agent = $1 AND t.id > $2 AND t.id < $3 AND t.ordinal = 0 ORDER BY t.id LIMIT $5"
        );
        let (mut after, mut deleted) = (String::new(), 0);
        loop {
            let params = [(&after).into(), (&ids::prefix(cutoff)).into(), cutoff.0.into(), PAGE.into()];
            let rows = self.query(self.sql(sql, params).slow_if(true)).await?;
            let Some(last) = rows.last() else { return Ok(deleted) };
            after = last.text(0)?.into();
            let mut deletions = Vec::new();
            for row in rows.iter().filter(|row| row.int(3).is_ok_and(|newest| newest >= 0)) {
                deletions.push(self.commit(self.deletion(row.text(1)?, row.text(2)?, row.int(3)?)));
            }
            for result in join_all(deletions).await {
                match result {
                    Ok(()) => deleted += 1,
                    Err(StoreError::Conflict) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }

    fn deletion(&self, owner: &str, context: &str, newest: i64) -> Write {
        const TASKS: &str = "a2a_tasks WHERE agent = $1 AND owner = $2 AND context = $3";
        let scope = || [Value::from(owner), context.into()];
        let with_newest = || scope().into_iter().chain([newest.into()]);
        let touch =
            "UPDATE a2a_tasks SET version = version WHERE agent = $1 AND owner = $2 AND context = $3 AND ordinal = $4";
        let statements = vec![
            // First wait for a send that holds the newest task, then give way if it added another.
            self.sql(touch, with_newest()).guard(),
            self.sql(format!("{touch} AND NOT EXISTS (SELECT 1 FROM {TASKS} AND ordinal > $4)"), with_newest()).guard(),
            self.sql(format!("DELETE FROM a2a_log WHERE agent = $1 AND task IN (SELECT id FROM {TASKS})"), scope()),
            self.sql(
                format!("DELETE FROM a2a_webhooks WHERE agent = $1 AND task IN (SELECT id FROM {TASKS})"),
                scope(),
            ),
            self.sql(format!("DELETE FROM {TASKS}"), scope()),
        ];
        Write { statements, order: context.into(), ..Write::default() }
    }
}
