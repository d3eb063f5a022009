//! Export and import, as JSON lines that both databases read: a header, one line for each row, and a count.

use std::io::{BufRead, Write as _};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use super::sql::{Statement, Value};
use super::{Database, Store, schema};

const PAGE: i64 = 64;
/// An import commits whenever this much text has gathered.
const COMMIT_BYTES: usize = 8 * 1024 * 1024;

struct Table {
    name: &'static str,
    /// The primary key's columns come first.
    columns: &'static [&'static str],
    key_length: usize,
}

/// Tasks come last, so an import that stops midway shows no task without its log.
const TABLES: [Table; 2] = [
    Table {
        name: "a2a_log",
        columns: &["task", "version", "content", "message_key", "message_digest", "notes", "events"],
        key_length: 2,
    },
    Table {
        name: "a2a_tasks",
        columns: &[
            "id", "owner", "context", "ordinal", "version", "state", "updated", "work", "home", "lease", "due", "body",
        ],
        key_length: 1,
    },
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    Format(i64),
    Row(String, Vec<Value>),
    End(u64),
}

fn placeholders(count: usize) -> String {
    (2..2 + count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

impl Store {
    /// Writes this agent's data as it stood at one moment. Gives the number of rows.
    pub async fn export(&self, output: impl std::io::Write) -> anyhow::Result<u64> {
        let mut output = std::io::BufWriter::new(output);
        let mut emit = |line: Line| {
            serde_json::to_writer(&mut output, &line).map_err(Into::into).and_then(|()| output.write_all(b"\n"))
        };
        emit(Line::Format(schema::FORMAT))?;
        let snapshot = self.snapshot().await?;
        let mut count = 0;
        for table in &TABLES {
            let (columns, key) =
                (table.columns.join(", "), table.columns.get(..table.key_length).unwrap_or_default().join(", "));
            let mut after: Vec<Value> = Vec::new();
            loop {
                let beyond = if after.is_empty() {
                    String::new()
                } else {
                    format!("AND ({key}) > ({})", placeholders(after.len()))
                };
                let sql = format!(
                    "SELECT {columns} FROM {} WHERE agent = $1 {beyond} ORDER BY {key} LIMIT {PAGE}",
                    table.name
                );
                let rows = snapshot.query(self.sql(sql, after)).await?;
                let Some(last) = rows.last() else { break };
                after = last.0.iter().take(table.key_length).cloned().collect();
                count += rows.len() as u64;
                rows.into_iter().try_for_each(|row| emit(Line::Row(table.name.into(), row.0)))?;
            }
        }
        emit(Line::End(count))?;
        output.flush()?;
        Ok(count)
    }

    async fn snapshot(&self) -> super::Result<Snapshot<'_>> {
        match &self.database {
            Database::Sqlite(_) => {
                self.query(Statement::new("BEGIN", Vec::new())).await.map(|_| Snapshot::Sqlite(self))
            }
            Database::Postgres(postgres) => postgres.snapshot().await.map(Snapshot::Postgres),
        }
    }

    /// Adds the rows of an export, leaving any that are already there. Gives the number read.
    pub async fn import(&self, input: impl BufRead) -> anyhow::Result<u64> {
        let mut lines =
            input.lines().zip(1..).filter(|(line, _)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
        let mut next = || -> anyhow::Result<(Line, usize)> {
            let (text, number) =
                lines.next().context("the export is cut short; import the whole file, which is safe to repeat")?;
            let text = text?;
            let line = serde_json::from_str(text.trim_start_matches('\u{feff}'));
            Ok((line.with_context(|| format!("line {number} is not from `a2a-sidecar export`"))?, text.len()))
        };
        let (Line::Format(format), _) = next()? else { bail!("the first line is not an export's header") };
        ensure!(format == schema::FORMAT, "the export has format {format}, and this sidecar reads {}", schema::FORMAT);
        let (mut statements, mut bytes, mut count) = (Vec::new(), 0, 0);
        loop {
            match next()? {
                (Line::Row(name, values), length) => {
                    let table = TABLES.iter().find(|table| table.name == name && table.columns.len() == values.len());
                    let Table { name, columns, .. } = table.context("the export has a row of an unknown shape")?;
                    let (names, places) = (columns.join(", "), placeholders(columns.len()));
                    statements.push(self.sql(
                        format!("INSERT INTO {name} (agent, {names}) VALUES ($1, {places}) ON CONFLICT DO NOTHING"),
                        values,
                    ));
                    (bytes, count) = (bytes + length, count + 1);
                }
                (Line::End(expected), _) if expected == count => break,
                _ => bail!("the export's rows do not match its count; it was edited or damaged"),
            }
            if bytes > COMMIT_BYTES {
                self.commit(std::mem::take(&mut statements).into()).await?;
                bytes = 0;
            }
        }
        self.commit(statements.into()).await?;
        Ok(count)
    }
}

/// A read transaction that lasts until the process ends.
enum Snapshot<'s> {
    Sqlite(&'s Store),
    Postgres(super::postgres::Snapshot),
}

impl Snapshot<'_> {
    async fn query(&self, statement: Statement) -> super::Result<Vec<super::Row>> {
        match self {
            Self::Sqlite(store) => store.query(statement).await,
            Self::Postgres(snapshot) => snapshot.query(statement).await,
        }
    }
}
