//! Commits the writes that wait together in one pipelined transaction.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use deadpool_postgres::{Client, Pool};
use futures_util::future::{join, try_join_all};
use tokio::sync::mpsc;

use super::{PATIENCE, checkout, discard, notices, params};
use crate::store::replicas::FENCE;
use crate::store::sql::{self, Statement, Waiting};
use crate::store::{Result, StoreError};

/// The timeout frees the row locks of a replica that freezes in mid-commit. A server set to acknowledge
/// before it syncs would break "told means stored", so that setting is overridden.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s';
                     SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

pub async fn write_batches(pool: Pool, mut queue: mpsc::Receiver<Waiting>, sender: String) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, sql::BATCH).await > 0 {
        let began = Instant::now();
        batch.sort_by(|a, b| a.write.order.cmp(&b.write.order));
        let result = commit_batch(&pool, &mut batch, &sender).await;
        sql::finish_all(&mut batch, &result, began);
    }
}

async fn commit_batch(pool: &Pool, batch: &mut Vec<Waiting>, sender: &str) -> Result<()> {
    let client = checkout(pool).await?;
    while !batch.is_empty() {
        match tokio::time::timeout(PATIENCE * 3, attempt(&client, batch, sender)).await {
            Ok(Ok(true)) => break,
            Ok(Ok(false)) => {}
            Ok(Err(error)) => {
                discard(client);
                return Err(error);
            }
            Err(_) => return Err(discard(client)),
        }
    }
    Ok(())
}

/// Commits the batch, or rolls back, takes out the writes that cannot land, and gives false.
async fn attempt(client: &Client, batch: &mut Vec<Waiting>, sender: &str) -> Result<bool> {
    let leases: BTreeSet<(i64, String)> = batch.iter().filter_map(|waiting| waiting.write.fence.clone()).collect();
    let fences: Vec<_> =
        leases.iter().map(|(agent, lease)| Statement::new(FENCE, vec![(*agent).into(), lease.into()])).collect();
    let announcements = notices::statements(batch, sender);
    let writes = batch.iter().flat_map(|waiting| &waiting.write.statements);
    let statements: Vec<&Statement> = writes.chain(&fences).chain(&announcements).collect();

    let mut prepared = HashMap::new();
    for statement in &statements {
        if !prepared.contains_key(&*statement.sql) {
            prepared.insert(&*statement.sql, client.prepare_cached(&statement.sql).await?);
        }
    }
    // Each future sends its request when first polled, so they reach the server in this order.
    let executions = statements.iter().filter_map(|statement| {
        let prepared = prepared.get(&*statement.sql)?;
        Some(async move { client.execute(prepared, &params(statement)).await })
    });
    let (begun, counts) = join(client.batch_execute(BEGIN), try_join_all(executions)).await;
    begun?;
    let mut counts = counts?.into_iter();

    let mut passed = Vec::with_capacity(batch.len());
    for waiting in batch.iter() {
        let results = waiting.write.statements.iter().zip(counts.by_ref());
        passed.push(results.filter(|(statement, count)| statement.guards && *count == 0).count() == 0);
    }
    let ended: Vec<_> = leases.iter().zip(counts).filter(|(_, count)| *count == 0).map(|(lease, _)| lease).collect();
    if ended.is_empty() && !passed.contains(&false) {
        client.batch_execute("COMMIT").await?;
        return Ok(true);
    }
    client.batch_execute("ROLLBACK").await?;
    sql::drop_conflicts(batch, &passed);
    let fenced =
        batch.extract_if(.., |waiting| waiting.write.fence.as_ref().is_some_and(|lease| ended.contains(&lease)));
    fenced.for_each(|waiting| waiting.finish(Err(StoreError::Unavailable("this replica's lease has ended".into()))));
    Ok(false)
}
