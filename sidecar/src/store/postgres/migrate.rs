//! Brings a database to the current format. Replicas that start together take turns.

use tokio_postgres::Client;

use crate::store::{Access, Result, StoreError, schema};

const MIGRATION_LOCK: i64 = 0x6132_615f_6d69_6772;

pub async fn migrate(client: &Client, access: Access) -> Result<()> {
    // Under a stricter level, a replica that waited for the lock would not see what the one before it did.
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s';
         SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
    );
    client.batch_execute(&begin).await?;
    let facts = "SELECT to_regclass('a2a_format') IS NOT NULL, current_setting('server_encoding')";
    let facts = client.query_typed_one(facts, &[]).await?;
    let (exists, encoding): (bool, &str) = (facts.try_get(0)?, facts.try_get(1)?);
    // One message that the encoding cannot hold would fail every write that shares its commit.
    if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        return Err(StoreError::Unusable(format!(
            "the database's encoding is {encoding}, which cannot hold every message; create it with ENCODING 'UTF8'"
        )));
    }
    let found =
        if exists { client.query_typed_one("SELECT version FROM a2a_format", &[]).await?.try_get(0)? } else { 0 };
    if let Some(upgrade) = schema::upgrade(found, access, "TEXT COLLATE \"C\"")? {
        client.batch_execute(&upgrade).await?;
        let record = format!(
            "CREATE TABLE IF NOT EXISTS a2a_format (version BIGINT PRIMARY KEY);
             DELETE FROM a2a_format; INSERT INTO a2a_format VALUES ({})",
            schema::FORMAT
        );
        client.batch_execute(&record).await?;
    }
    Ok(client.batch_execute("COMMIT").await?)
}
