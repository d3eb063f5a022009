//! Export and import, as JSON lines that both databases read: a header, one line for each row, and a count.

use std::io::{BufRead, Write as _};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use super::format::{FORMAT, row};
use super::sql::{Row, Statement, Value};
use super::{Database, Store};
use crate::machine::{Rules, Task};

/// An import commits whenever this much has gathered, so that a running sidecar's writes get their turn.
const COMMIT_BYTES: usize = 8 * 1024 * 1024;
const COMMIT_ROWS: usize = 500;

struct Table {
    name: &'static str,
    columns: &'static [&'static str],
}

/// Where the columns of the log are that an export of format 1 lacks.
const LOG_COLUMNS_OF_FORMAT_2: std::ops::Range<usize> = 5..9;

/// Tasks come last, so an import that stops midway shows no task without its log.
const TABLES: [Table; 4] = [
    Table {
        name: "a2a_log",
        columns: &[
            "task",
            "version",
            "content",
            "message_key",
            "message_digest",
            "hidden",
            "request",
            "quotes_message",
            "quotes_reply",
            "notes",
            "events",
        ],
    },
    Table { name: "a2a_ledger", columns: &["claim", "task", "created", "status", "body"] },
    Table {
        name: "a2a_webhooks",
        columns: &[
            "task",
            "id",
            "lane",
            "v03",
            "config",
            "target",
            "delivered",
            "sent",
            "failures",
            "revision",
            "lease",
            "due",
        ],
    },
    Table {
        name: "a2a_tasks",
        columns: &[
            "id", "owner", "context", "ordinal", "version", "state", "updated", "work", "home", "lease", "due",
            "unpaid", "body",
        ],
    },
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    Format(i64),
    Row(String, Vec<Value>),
    End(u64),
}

/// Rows that have been read and not yet committed.
#[derive(Default)]
struct Batch {
    statements: Vec<Statement>,
    tasks: Vec<Task>,
    bytes: usize,
}

impl Store {
    /// Writes this agent's data as it stood at one moment, holding one row at a time. Gives the number of rows.
    pub async fn export(&self, output: impl std::io::Write) -> anyhow::Result<u64> {
        let mut output = std::io::BufWriter::new(output);
        let mut emit = |line: Line| {
            serde_json::to_writer(&mut output, &line).map_err(Into::into).and_then(|()| output.write_all(b"\n"))
        };
        emit(Line::Format(FORMAT))?;
        let reads = TABLES.map(|Table { name, columns }| {
            self.sql(format!("SELECT {} FROM {name} WHERE agent = $1 ORDER BY 1, 2", columns.join(", ")), [])
        });
        let mut count = 0;
        let on_row = |table: usize, row: Row| {
            count += 1;
            Ok(emit(Line::Row(TABLES.get(table).map_or("", |table| table.name).into(), row.0))?)
        };
        match &self.database {
            Database::Sqlite(sqlite) => sqlite.scan(&reads, on_row)?,
            Database::Postgres(postgres) => postgres.scan(&reads, on_row).await?,
        }
        emit(Line::End(count))?;
        output.flush()?;
        Ok(count)
    }

    /// Adds the rows of an export, leaving any task that is already there as it is. Gives the number read.
    pub async fn import(&self, input: impl BufRead, rules: &Rules) -> anyhow::Result<u64> {
        const CUT_SHORT: &str = "the export is cut short; import the whole file, which is safe to repeat";
        let mut lines =
            input.lines().zip(1..).filter(|(line, _)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
        let mut next = || -> anyhow::Result<(Line, usize)> {
            let (text, number) = lines.next().context(CUT_SHORT)?;
            let text = text.with_context(|| format!("line {number} cannot be read as UTF-8"))?;
            match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
                Ok(line) => Ok((line, text.len())),
                Err(error) if error.is_eof() => bail!(CUT_SHORT),
                Err(_) => bail!("line {number} is not from `a2a-sidecar export`"),
            }
        };
        let (Line::Format(format), _) = next()? else { bail!("the first line is not an export's header") };
        ensure!(
            (1..=FORMAT).contains(&format),
            "the export has format {format}, and this sidecar reads up to {FORMAT}"
        );
        ensure!(
            self.is_upgraded(),
            "replicas of an older sidecar still serve this agent; import when their upgrade has finished"
        );
        let (mut batch, mut count, mut left_out) = (Batch::default(), 0, 0);
        loop {
            match next()? {
                (Line::Row(table, values), length) => {
                    (batch.bytes, count) = (batch.bytes + length, count + 1);
                    self.add_row(&mut batch, format, &table, Row(values))
                        .with_context(|| format!("row {count} is damaged"))?;
                }
                (Line::End(expected), _) if expected == count => break,
                _ => bail!("the export's rows do not match its count; it was edited or damaged"),
            }
            if batch.bytes > COMMIT_BYTES || batch.statements.len() >= COMMIT_ROWS {
                left_out += self.commit_rows(std::mem::take(&mut batch)).await?;
            }
        }
        left_out += self.commit_rows(batch).await?;
        self.convert_waiting_tasks(rules).await?;
        ensure!(
            lines.next().is_none(),
            "more follows the end of the export, and was not imported; import one at a time"
        );
        ensure!(
            left_out == 0,
            "{left_out} of the tasks were left out, since this store holds an older copy or another task in their \
             place; the rest was imported. To get them all, import into an empty store"
        );
        Ok(count)
    }

    fn add_row(&self, batch: &mut Batch, format: i64, name: &str, mut row: Row) -> anyhow::Result<()> {
        let added = LOG_COLUMNS_OF_FORMAT_2;
        if format == 1 && name == "a2a_log" && row.0.len() > added.start {
            row.0.splice(added.start..added.start, added.map(|_| Value::Null));
        }
        let table = TABLES.iter().find(|known| known.name == name && known.columns.len() == row.0.len());
        let Table { name, columns } = table.context("it has an unknown shape")?;
        let position = |wanted| columns.iter().position(|column| *column == wanted).unwrap_or_default();
        let insert = |condition: &str, values: Vec<Value>| {
            let places: Vec<_> = (1..=values.len() + 1).map(|number| format!("${number}")).collect();
            let (names, places) = (columns.join(", "), places.join(", "));
            let sql =
                format!("INSERT INTO {name} (agent, {names}) SELECT {places} WHERE {condition} ON CONFLICT DO NOTHING");
            self.sql(sql, values)
        };
        if *name == "a2a_log" {
            // Rows ahead of a task's version would stand in the way of its next write for ever.
            const NEW_TASK: &str = "NOT EXISTS (SELECT 1 FROM a2a_tasks WHERE agent = $1 AND id = $2)";
            let mut values = row.0;
            batch.statements.push(insert(NEW_TASK, values.clone()));
            // If the caller has used this message id here too, the row lands without it.
            if let Some(key @ Value::Text(_)) = values.get_mut(position("message_key")) {
                *key = Value::Null;
                batch.statements.push(insert(NEW_TASK, values));
            }
            return Ok(());
        }
        if *name == "a2a_tasks" {
            let task = row::read(row.text(position("body"))?)?;
            ensure!(
                format > 1 || task.hidden.is_outside_log(),
                "an older sidecar exported it from an upgraded store, and left out a part; export with the newer one"
            );
            batch.tasks.push(task);
        }
        batch.statements.push(insert("true", row.0));
        Ok(())
    }

    /// Gives the number of tasks that the store now holds neither as exported nor in a later version.
    async fn commit_rows(&self, batch: Batch) -> anyhow::Result<u64> {
        self.commit(batch.statements.into()).await?;
        let mut left_out = 0;
        for task in batch.tasks {
            let stored = self.any_task(&task.id).await?;
            left_out += u64::from(!stored.is_some_and(|stored| stored.version > task.version || stored == task));
        }
        Ok(left_out)
    }
}
