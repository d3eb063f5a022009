//! Empties the write-ahead log on a volume that is full.
//!
//! SQLite frees the log only after it has copied all of it into the database, and that copy needs room. Without room
//! it can never write again, not even to delete. So this moves the pages over from the end of the log, and shortens
//! the log as it goes. The file's format is at <https://sqlite.org/fileformat2.html#walformat>.
//!
//! The log is renamed first, so that SQLite never sees it half moved. After a crash, the next start goes on from there.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::connection::{DATABASE_FILE, LOG_FILE, unavailable};
use crate::store::{Result, StoreError};

const MOVING_FILE: &str = "tasks.db-moving";
const INDEX_FILE: &str = "tasks.db-shm";
const LOG_HEADER: u64 = 32;
const FRAME_HEADER: u64 = 24;

pub fn is_unfinished(folder: &Path) -> bool {
    folder.join(MOVING_FILE).exists()
}

/// The caller holds the file lock, and has no connection open.
pub fn empty_log(folder: &Path) -> Result<()> {
    if is_unfinished(folder) {
        return move_pages(folder).map_err(unavailable);
    }
    let connection = Connection::open(folder.join(DATABASE_FILE))?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(std::time::Duration::from_millis(250))?;
    // This mode needs no file for the log's index, and fails while another process has the database open.
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL")?;
    super::connection::migration(&connection, crate::store::Access::ReadWrite)?;
    let number = |sql, column| connection.query_row(sql, [], |row| row.get::<_, i64>(column).map(i64::unsigned_abs));
    match number("PRAGMA wal_checkpoint(TRUNCATE)", 0).map_err(StoreError::from) {
        Err(StoreError::Full) => {}
        done => return done.map(drop),
    }
    tracing::warn!("the volume is full; moving the write-ahead log into the database to make room");
    let (page_size, pages) = (number("PRAGMA page_size", 0)?, number("PRAGMA page_count", 0)?);
    let committed = number("PRAGMA wal_checkpoint(NOOP)", 1)?;
    let begin = || {
        let (database, log) = (open(folder, DATABASE_FILE)?, open(folder, LOG_FILE)?);
        // What follows the last commit is the write that failed.
        log.set_len(LOG_HEADER + committed * (FRAME_HEADER + page_size))?;
        log.sync_all()?;
        database.set_len(database.metadata()?.len().max(pages * page_size))?;
        std::fs::rename(folder.join(LOG_FILE), folder.join(MOVING_FILE))?;
        File::open(folder)?.sync_all()?;
        move_pages(folder)
    };
    begin().map_err(unavailable)
}

fn open(folder: &Path, name: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(folder.join(name))
}

fn number_at(file: &File, offset: u64) -> io::Result<u64> {
    let mut bytes = [0; 4];
    file.read_exact_at(&mut bytes, offset).map(|()| u32::from_be_bytes(bytes).into())
}

fn move_pages(folder: &Path) -> io::Result<()> {
    // SQLite makes it anew. Its few blocks are the room to begin with.
    let _ = std::fs::remove_file(folder.join(INDEX_FILE));
    let (database, log) = (open(folder, DATABASE_FILE)?, open(folder, MOVING_FILE)?);
    let page_size = number_at(&log, 8)?;
    let frame_at = |frame: u64| LOG_HEADER + frame * (FRAME_HEADER + page_size);
    let mut frames = log.metadata()?.len().saturating_sub(LOG_HEADER) / (FRAME_HEADER + page_size);

    // A frame starts with the number of its page. Zero that in all but a page's newest, so that order stops mattering.
    let mut seen = HashSet::new();
    for frame in (0..frames).rev() {
        if !seen.insert(number_at(&log, frame_at(frame))?) {
            log.write_all_at(&[0; 4], frame_at(frame))?;
        }
    }
    log.sync_all()?;

    let mut page = vec![0; usize::try_from(page_size).map_err(io::Error::other)?];
    while frames > 0 {
        let before = frames;
        while let Some(last) = frames.checked_sub(1) {
            if let Some(index) = number_at(&log, frame_at(last))?.checked_sub(1) {
                log.read_exact_at(&mut page, frame_at(last) + FRAME_HEADER)?;
                match database.write_all_at(&page, index * page_size) {
                    Err(error) if error.kind() == ErrorKind::StorageFull && frames < before => break,
                    written => written?,
                }
            }
            frames = last;
        }
        database.sync_all()?;
        log.set_len(frame_at(frames))?;
        log.sync_all()?;
    }
    std::fs::remove_file(folder.join(MOVING_FILE))?;
    File::open(folder)?.sync_all()
}
