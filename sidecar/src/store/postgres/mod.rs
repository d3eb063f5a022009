//! PostgreSQL: pooled reads, and one writer for each replica with group commit.

mod connect;
mod notices;
mod writer;

use std::time::Duration;

use bytes::BytesMut;
pub use connect::{Endpoint, PostgresSettings};
use deadpool_postgres::{Client, Pool};
pub use notices::Notice;
use tokio::sync::mpsc;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{IsNull, ToSql, Type};

use super::sql::{self, Row, Statement, Value, Waiting, Write};
use super::{Access, Result, StoreError, schema};

/// A connection can die without a word, so every use of one has a deadline.
const PATIENCE: Duration = Duration::from_secs(10);
const READERS: usize = 4;
/// The advisory lock under which replicas that start together migrate one at a time.
const MIGRATION_LOCK: i64 = 0x6132_615f_6d69_6772;

pub struct Postgres {
    settings: PostgresSettings,
    readers: Pool,
    /// Lease statements get a connection of their own, so that load cannot starve them.
    control: Pool,
    writer: mpsc::Sender<Waiting>,
    /// Marks this process's notices, which it need not hear.
    sender: String,
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(refusal) if *refusal.code() == SqlState::T_R_DEADLOCK_DETECTED => Self::Conflict,
            // Only the message: the detail can quote a row.
            Some(refusal) => Self::Unavailable(format!("PostgreSQL: {}", refusal.message())),
            None => Self::Unavailable(format!("PostgreSQL: {:#}", anyhow::Error::new(error))),
        }
    }
}

impl Postgres {
    pub async fn open(settings: &PostgresSettings, access: Access) -> Result<Self> {
        let control = settings.pool(1)?;
        migrate(&mut checkout(&control).await?, access).await?;
        let sender = format!("{:016x}", rand::random::<u64>());
        let (writer, queue) = mpsc::channel(sql::BATCH);
        tokio::spawn(writer::write_batches(settings.pool(1)?, queue, sender.clone()));
        Ok(Self { settings: settings.clone(), readers: settings.pool(READERS)?, control, writer, sender })
    }

    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        query_on(&self.readers, &statement, PATIENCE).await
    }

    pub async fn control(&self, statement: Statement) -> Result<Vec<Row>> {
        query_on(&self.control, &statement, PATIENCE.min(self.settings.lease / 3)).await
    }

    pub async fn commit(&self, write: Write) -> Result<()> {
        sql::enqueue(&self.writer, write).await
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        let client = Client::take(checkout(&self.readers).await?);
        client.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        Ok(Snapshot(client))
    }

    pub async fn listen(&self, agent: i64, on_notice: impl Fn(Notice)) {
        notices::listen(&self.settings, agent, &self.sender, on_notice).await;
    }
}

/// A connection that sees the database as it was at one moment.
pub struct Snapshot(deadpool_postgres::ClientWrapper);

impl Snapshot {
    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        self.0.query(&*statement.sql, &params(&statement)).await?.iter().map(read_row).collect()
    }
}

async fn migrate(client: &mut Client, access: Access) -> Result<()> {
    let transaction = client.transaction().await?;
    transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&MIGRATION_LOCK]).await?;
    let exists: bool = transaction.query_one("SELECT to_regclass('a2a_format') IS NOT NULL", &[]).await?.try_get(0)?;
    let found =
        if exists { transaction.query_one("SELECT version FROM a2a_format", &[]).await?.try_get(0)? } else { 0 };
    if let Some(upgrade) = schema::upgrade(found, access, "TEXT COLLATE \"C\"")? {
        transaction.batch_execute(&upgrade).await?;
        transaction
            .batch_execute("CREATE TABLE IF NOT EXISTS a2a_format (version BIGINT NOT NULL); DELETE FROM a2a_format")
            .await?;
        transaction.execute("INSERT INTO a2a_format VALUES ($1)", &[&schema::FORMAT]).await?;
    }
    Ok(transaction.commit().await?)
}

async fn checkout(pool: &Pool) -> Result<Client> {
    pool.get().await.map_err(|error| match error {
        deadpool_postgres::PoolError::Backend(error) => error.into(),
        other => StoreError::Unavailable(format!("PostgreSQL: {other}")),
    })
}

/// Closes a connection whose state is unknown, and gives the error for it.
fn discard(client: Client) -> StoreError {
    drop(Client::take(client));
    StoreError::Unavailable("PostgreSQL did not answer in time".into())
}

async fn query_on(pool: &Pool, statement: &Statement, patience: Duration) -> Result<Vec<Row>> {
    let client = checkout(pool).await?;
    let query = async { client.query(&client.prepare_cached(&statement.sql).await?, &params(statement)).await };
    match tokio::time::timeout(patience, query).await {
        Ok(rows) => rows?.iter().map(read_row).collect(),
        Err(_) => Err(discard(client)),
    }
}

fn params(statement: &Statement) -> Vec<&(dyn ToSql + Sync)> {
    statement.params.iter().map(|value| value as _).collect()
}

fn read_row(row: &tokio_postgres::Row) -> Result<Row> {
    let values = row.columns().iter().enumerate().map(|(index, column)| {
        let value = if *column.type_() == Type::INT8 {
            row.try_get::<_, Option<i64>>(index)?.map(Value::Int)
        } else {
            row.try_get::<_, Option<String>>(index)?.map(Value::Text)
        };
        Ok(value.unwrap_or(Value::Null))
    });
    values.collect::<Result<_>>().map(Row)
}

impl ToSql for Value {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut BytesMut,
    ) -> std::result::Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    tokio_postgres::types::to_sql_checked!();
}
