//! Brings a database's tables to the current format. Replicas that start together take turns.
//!
//! `a2a_format` says which sidecars may open the database at all, and stays at 1 while migrations only add.
//! `a2a_schema` says which migrations have run.

use tokio_postgres::Client;

use crate::store::format::{self, Dialect};
use crate::store::{Access, Result, StoreError};

const MIGRATION_LOCK: i64 = 0x6132_615f_6d69_6772;

pub async fn migrate(client: &Client, access: Access) -> Result<()> {
    // Under a stricter level, a replica that waited for the lock would not see what the one before it did.
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s';
         SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
    );
    client.batch_execute(&begin).await?;
    let facts = "SELECT to_regclass('a2a_format') IS NOT NULL, to_regclass('a2a_schema') IS NOT NULL, current_setting('server_encoding')";
    let facts = client.query_typed_one(facts, &[]).await?;
    let (has_format, has_schema, encoding): (bool, bool, &str) =
        (facts.try_get(0)?, facts.try_get(1)?, facts.try_get(2)?);
    // One message that the encoding cannot hold would fail every write that shares its commit.
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(StoreError::Unusable(format!(
            "the database's encoding is {encoding}, which cannot hold every message; create it with ENCODING 'UTF8'"
        )));
    }
    let version_in = async |table: &str, exists: bool| -> Result<i64> {
        let sql = format!("SELECT version FROM {table}");
        Ok(if exists { client.query_typed_one(&sql, &[]).await?.try_get(0)? } else { 0 })
    };
    let oldest_reader = version_in("a2a_format", has_format).await?;
    format::check_readable(oldest_reader)?;
    let found = version_in("a2a_schema", has_schema).await?.max(oldest_reader);
    if let Some(migration) = format::migration(found, access, Dialect::Postgres)? {
        // Every other agent's statements queue behind a wait for a table, so give up soon and try again.
        client.batch_execute("SET LOCAL lock_timeout = '250ms'").await?;
        client.batch_execute(&migration).await?;
        if !has_format {
            let create = "CREATE TABLE a2a_format (version BIGINT PRIMARY KEY); INSERT INTO a2a_format VALUES (1)";
            client.batch_execute(create).await?;
        }
        let record = format!(
            "CREATE TABLE IF NOT EXISTS a2a_schema (version BIGINT PRIMARY KEY);
             DELETE FROM a2a_schema; INSERT INTO a2a_schema VALUES ({})",
            format::FORMAT
        );
        client.batch_execute(&record).await?;
    }
    Ok(client.batch_execute("COMMIT").await?)
}
