//! Opens connections to the database file, and runs statements on them.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, OpenFlags, TransactionBehavior};

use crate::store::format::{self, Dialect};
use crate::store::sql::{Row, Statement, Value};
use crate::store::{Access, Result, StoreError};

pub const DATABASE_FILE: &str = "tasks.db";
pub const LOG_FILE: &str = "tasks.db-wal";
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const PAGE_BYTES: u64 = 4096;

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::NotADatabase) => Self::Unusable(format!("{DATABASE_FILE}: {error}")),
            Some(rusqlite::ErrorCode::DiskFull) => Self::Full,
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

pub fn unavailable(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Unavailable(cause.to_string())
}

/// The log passes its limit by the commit that reaches it.
pub fn longest_log(log_limit: u64) -> u64 {
    log_limit + log_limit / 4
}

pub fn migration(connection: &Connection, access: Access) -> Result<Option<String>> {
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

pub fn open_writer(folder: &Path, access: Access, log_limit: u64) -> Result<Connection> {
    let mut connection = Connection::open(folder.join(DATABASE_FILE))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    reuse_statements(&connection)?;
    // Closing would otherwise fold a refused store's write-ahead log into its file.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let upgrade = migration(&connection, access)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = {};
         PRAGMA journal_size_limit = {}; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4096",
        log_limit / PAGE_BYTES,
        longest_log(log_limit),
    ))?;
    if let Some(upgrade) = upgrade {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(&upgrade)?;
        transaction.pragma_update(None, "user_version", format::FORMAT)?;
        transaction.commit()?;
    }
    Ok(connection)
}

pub fn open_reader(folder: &Path) -> Result<Connection> {
    let connection = Connection::open_with_flags(
        folder.join(DATABASE_FILE),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(Duration::from_millis(250))?;
    reuse_statements(&connection)?;
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;
    Ok(connection)
}

pub fn bound<'c>(connection: &'c Connection, statement: &Statement) -> Result<CachedStatement<'c>> {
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

pub fn rows(connection: &Connection, statement: &Statement) -> Result<Vec<Row>> {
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
