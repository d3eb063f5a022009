//! SQLite: one writer thread with group commit, under an exclusive file lock.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, OpenFlags, TransactionBehavior};
use tokio::sync::{mpsc, oneshot};

use super::format::{self, Dialect};
use super::sql::{self, Row, Statement, Value, Waiting, Write};
use super::{Access, Result, StoreError};

const DATABASE_FILE: &str = "tasks.db";
const LOCK_FILE: &str = "tasks.lock";

pub struct Sqlite {
    writer: mpsc::Sender<Waiting>,
    /// Point reads take microseconds, which is less than handing them to a thread would.
    quick: Mutex<Connection>,
    slow: Arc<tokio::sync::Mutex<Connection>>,
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::NotADatabase) => Self::Unusable(format!("{DATABASE_FILE}: {error}")),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

fn unavailable(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Unavailable(cause.to_string())
}

impl Sqlite {
    pub async fn open(folder: PathBuf, access: Access) -> Result<Self> {
        tokio::task::spawn_blocking(move || Self::open_now(&folder, access)).await.map_err(unavailable)?
    }

    fn open_now(folder: &Path, access: Access) -> Result<Self> {
        let path = folder.join(DATABASE_FILE);
        let (writer, queue) = mpsc::channel(sql::BATCH);
        if access != Access::ReadOnly {
            let lock = match lock(folder) {
                Err(StoreError::Unavailable(_)) if access == Access::Import => None,
                lock => Some(lock?),
            };
            let connection = open_writer(&path, if lock.is_some() { access } else { Access::ReadOnly })?;
            let (to_thread, batches) = mpsc::channel(1);
            let work = move || {
                commit_batches(connection, batches);
                drop(lock);
            };
            std::thread::Builder::new().name("sqlite-writer".into()).spawn(work).map_err(unavailable)?;
            tokio::spawn(gather_batches(queue, to_thread));
        } else if !path.exists() {
            return Err(StoreError::Unusable(format!("{} does not exist; check --data-dir", path.display())));
        }
        let quick = open_reader(&path)?;
        migration(&quick, Access::ReadOnly)?;
        Ok(Self { writer, quick: Mutex::new(quick), slow: Arc::new(open_reader(&path)?.into()) })
    }

    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>> {
        if !statement.slow {
            return rows(&self.quick.lock(), &statement);
        }
        let connection = Arc::clone(&self.slow).lock_owned().await;
        tokio::task::spawn_blocking(move || rows(&connection, &statement)).await.map_err(unavailable)?
    }

    pub async fn commit(&self, write: Write) -> Result<()> {
        sql::enqueue(&self.writer, write).await
    }

    pub fn scan(
        &self,
        statements: &[Statement],
        mut on_row: impl FnMut(usize, Row) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut connection = self.quick.lock();
        let snapshot = connection.transaction()?;
        for (index, statement) in statements.iter().enumerate() {
            bound(&snapshot, statement)?.raw_query().mapped(read_row).try_for_each(|row| on_row(index, row?))?;
        }
        Ok(())
    }
}

/// Two Pods can hold one claim at once, so the volume alone does not keep a second writer out.
fn lock(folder: &Path) -> Result<File> {
    let cannot = |error: std::io::Error| {
        let text = format!("cannot use the data folder {}: {error}", folder.display());
        if error.kind() == std::io::ErrorKind::StorageFull {
            StoreError::Unavailable(text)
        } else {
            StoreError::Unusable(text)
        }
    };
    std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700)
        .create(folder)
        .map_err(cannot)?;
    let file = File::options().create(true).append(true).open(folder.join(LOCK_FILE)).map_err(cannot)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            Err(unavailable(format_args!("{} is locked by another sidecar", folder.display())))
        }
        Err(TryLockError::Error(error)) => Err(cannot(error)),
    }
}

fn migration(connection: &Connection, access: Access) -> Result<Option<String>> {
    let found = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    format::check_readable(found)?;
    format::migration(found, access, Dialect::Sqlite)
}

fn reuse_statements(connection: &Connection) -> Result<()> {
    connection.set_prepared_statement_cache_capacity(64);
    // Otherwise a statement on a table with a partial index is compiled again whenever its values change.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(())
}

fn open_writer(path: &Path, access: Access) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(2))?;
    reuse_statements(&connection)?;
    // Closing would otherwise fold a refused store's write-ahead log into its file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let upgrade = migration(&connection, access)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 4000;
         PRAGMA journal_size_limit = 20971520; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4096",
    )?;
    if let Some(upgrade) = upgrade {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(&upgrade)?;
        transaction.pragma_update(None, "user_version", format::FORMAT)?;
        transaction.commit()?;
    }
    Ok(connection)
}

fn open_reader(path: &Path) -> Result<Connection> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::from_millis(250))?;
    reuse_statements(&connection)?;
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;
    Ok(connection)
}

fn bound<'c>(connection: &'c Connection, statement: &Statement) -> Result<CachedStatement<'c>> {
    let mut prepared = connection.prepare_cached(&statement.sql)?;
    for index in 1..=prepared.parameter_count() {
        // To SQLite `$2` is only a name, and parameters are numbered in the order in which they first appear.
        let number = prepared.parameter_name(index).and_then(|name| name.strip_prefix('$')?.parse::<usize>().ok());
        let value = match number.and_then(|number| statement.params.get(number.checked_sub(1)?)) {
            Some(Value::Null) => ValueRef::Null,
            Some(Value::Int(number)) => ValueRef::Integer(*number),
            Some(Value::Text(text)) => ValueRef::Text(text.as_bytes()),
            None => return Err(StoreError::Unusable(format!("a parameter is missing in: {}", statement.sql))),
        };
        prepared.raw_bind_parameter(index, value)?;
    }
    Ok(prepared)
}

fn rows(connection: &Connection, statement: &Statement) -> Result<Vec<Row>> {
    Ok(bound(connection, statement)?.raw_query().mapped(read_row).collect::<rusqlite::Result<_>>()?)
}

fn read_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<Row> {
    let values = (0..row.as_ref().column_count()).map(|column| match row.get_ref(column)? {
        ValueRef::Null => Ok(Value::Null),
        ValueRef::Integer(number) => Ok(Value::Int(number)),
        // Anything else is damage, which must fail only the reading of this row.
        other => Ok(Value::Text(other.as_str().unwrap_or_default().into())),
    });
    values.collect::<rusqlite::Result<_>>().map(Row)
}

/// A batch, and the way back for what is left of it after conflicts.
type Handover = (Vec<Waiting>, oneshot::Sender<(Vec<Waiting>, Result<()>)>);

/// As a task, this waits behind the requests that are ready, so a busy sidecar makes fewer and larger commits.
async fn gather_batches(mut queue: mpsc::Receiver<Waiting>, to_thread: mpsc::Sender<Handover>) -> Option<()> {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, sql::BATCH).await > 0 {
        let (began, (back, committed)) = (Instant::now(), oneshot::channel());
        to_thread.send((batch, back)).await.ok()?;
        let result;
        (batch, result) = committed.await.ok()?;
        sql::finish_all(&mut batch, &result, began);
    }
    Some(())
}

fn commit_batches(mut connection: Connection, mut batches: mpsc::Receiver<Handover>) {
    while let Some((mut batch, back)) = batches.blocking_recv() {
        let result = commit_batch(&mut connection, &mut batch);
        // Nobody listens if the process is stopping.
        let _ = back.send((batch, result));
    }
}

fn commit_batch(connection: &mut Connection, batch: &mut Vec<Waiting>) -> Result<()> {
    while !batch.is_empty() {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let passed = batch.iter().map(|waiting| run(&transaction, &waiting.write)).collect::<Result<Vec<_>>>()?;
        if !passed.contains(&false) {
            return Ok(transaction.commit()?);
        }
        transaction.rollback()?;
        sql::drop_conflicts(batch, &passed);
    }
    Ok(())
}

/// Says whether every guard held.
fn run(connection: &Connection, write: &Write) -> Result<bool> {
    for statement in &write.statements {
        if bound(connection, statement)?.raw_execute()? == 0 && statement.guards {
            return Ok(false);
        }
    }
    Ok(true)
}
