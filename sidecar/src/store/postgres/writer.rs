//! Commits the writes that wait together in one pipelined transaction.

use std::collections::BTreeSet;
use std::time::Instant;

use futures_util::future::{join, try_join_all};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_postgres::Client;

use super::replicas::{FENCE, session_name};
use super::{Pool, TIMEOUT, notices, params, planner};
use crate::store::batch::{self, BATCH, Waiting};
use crate::store::sql::Statement;
use crate::store::{Result, StoreError};

/// The name and the timeout both free the row locks of a replica that freezes in mid-commit. A server set to
/// acknowledge before it syncs would lose what callers were told, so that setting is overridden.
const SETTINGS: &str = "SELECT set_config('application_name', $1, true),
                               set_config('idle_in_transaction_session_timeout', '5s', true),
                               CASE WHEN current_setting('synchronous_commit') = 'off'
                                    THEN set_config('synchronous_commit', 'on', true) END";

pub async fn write_batches(pool: Pool, mut queue: mpsc::Receiver<Waiting>, sender: String) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, BATCH).await > 0 {
        let began = Instant::now();
        batch.sort_by(|a, b| a.write.order.cmp(&b.write.order));
        let result = commit_batch(&pool, &mut batch, &sender).await;
        batch::finish_all(&mut batch, &result, began);
    }
}

async fn commit_batch(pool: &Pool, batch: &mut Vec<Waiting>, sender: &str) -> Result<()> {
    let client = pool.get().await?;
    let attempts = async {
        while !batch.is_empty() && !attempt(&client, batch, sender).await? {}
        Ok(())
    };
    let result = timeout(TIMEOUT * 3, attempts).await.ok();
    pool.put_back(client, result)
}

/// Commits the batch, or rolls back, takes out the writes that cannot land, and gives false.
async fn attempt(client: &Client, batch: &mut Vec<Waiting>, sender: &str) -> Result<bool> {
    let leases: BTreeSet<(i64, String)> = batch.iter().filter_map(|waiting| waiting.write.fence.clone()).collect();
    let fences: Vec<_> =
        leases.iter().map(|(agent, lease)| Statement::new(FENCE, vec![(*agent).into(), lease.into()])).collect();
    let usage = batch::usage_statements(batch);
    let announcements = notices::statements(batch, sender);
    let writes = batch.iter().flat_map(|waiting| &waiting.write.statements);
    let name = session_name(leases.first().map_or("writer", |(_, lease)| lease));
    let settings = Statement::new(SETTINGS, vec![(&name).into()]);
    let statements: Vec<&Statement> = [&settings]
        .into_iter()
        .chain(writes)
        .chain(usage.iter().map(|(_, statement)| statement))
        .chain(&fences)
        .chain(&announcements)
        .collect();

    // Each future sends its request when first polled, so they reach the server in this order.
    let mut executions = Vec::with_capacity(statements.len());
    for statement in statements {
        executions.push(async move { client.execute_typed(&planner::sql(statement), &params(statement)).await });
    }
    let (begun, counts) = join(client.batch_execute(planner::BEGIN), try_join_all(executions)).await;
    begun?;
    let mut counts = counts?.into_iter().skip(1);

    let mut passed = Vec::with_capacity(batch.len());
    for waiting in batch.iter() {
        let results = waiting.write.statements.iter().zip(counts.by_ref());
        passed.push(results.filter(|(statement, count)| statement.guards && *count == 0).count() == 0);
    }
    let checks = usage.iter().zip(counts.by_ref()).filter(|((_, statement), count)| statement.guards && *count == 0);
    let over_quota: Vec<_> = checks.map(|((owner, _), _)| owner.clone()).collect();
    let ended: Vec<_> = leases.iter().zip(counts).filter(|(_, count)| *count == 0).map(|(lease, _)| lease).collect();
    if ended.is_empty() && over_quota.is_empty() && !passed.contains(&false) {
        client.batch_execute("COMMIT").await?;
        return Ok(true);
    }
    client.batch_execute("ROLLBACK").await?;
    batch::drop_conflicts(batch, &passed, &over_quota);
    let fenced =
        batch.extract_if(.., |waiting| waiting.write.fence.as_ref().is_some_and(|lease| ended.contains(&lease)));
    fenced.for_each(|waiting| waiting.finish(Err(StoreError::Unavailable("this replica's lease has ended".into()))));
    Ok(false)
}
