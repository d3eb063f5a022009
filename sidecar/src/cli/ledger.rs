//! `a2a-sidecar ledger`. It reads the store itself, so the right to run it is the right to exec into the Pod.

use std::io::Write;

use anyhow::ensure;
use clap::{Args, ValueEnum};

use crate::machine::payment::LedgerEntry;
use crate::store::{Access, Store};

#[derive(Args)]
pub struct Options {
    #[arg(long, value_enum, default_value_t = Format::Csv)]
    format: Format,
    /// Records that the refund due for this task has been made, and prints nothing.
    #[arg(long, value_name = "TASK_ID", conflicts_with = "format")]
    mark_refunded: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    Json,
}

const COLUMNS: &str = "time,status,price,symbol,amount,network,asset,payer,payTo,transaction,nonce,error,taskId,contextId,caller,callerIssuer";

impl Options {
    pub fn access(&self) -> Access {
        if self.mark_refunded.is_some() { Access::Import } else { Access::ReadOnly }
    }

    pub async fn run(&self, store: &Store) -> anyhow::Result<()> {
        if let Some(task_id) = &self.mark_refunded {
            ensure!(store.mark_refunded(task_id).await?, "no refund is due for that task");
            return Ok(());
        }
        let mut output = std::io::BufWriter::new(std::io::stdout().lock());
        let skipped = match self.format {
            Format::Csv => {
                writeln!(output, "{COLUMNS}")?;
                let mut rows = csv::WriterBuilder::new().has_headers(false).from_writer(&mut output);
                let skipped = store.ledger(|entry| Ok(rows.serialize(inert(entry))?)).await?;
                rows.flush()?;
                skipped
            }
            Format::Json => {
                let mut before = "[\n";
                let skipped = store
                    .ledger(|entry| {
                        Ok(write!(
                            output,
                            "{}{}",
                            std::mem::replace(&mut before, ",\n"),
                            serde_json::to_string(&entry)?
                        )?)
                    })
                    .await?;
                writeln!(output, "{}", if before == ",\n" { "\n]" } else { "[]" })?;
                skipped
            }
        };
        output.flush()?;
        ensure!(skipped.is_empty(), "the entries for these claims cannot be read, and were left out: {skipped:?}");
        Ok(())
    }
}

/// Keeps the text that callers chose from acting as a spreadsheet's formula or a terminal's command.
fn inert(mut entry: LedgerEntry) -> LedgerEntry {
    for text in [&mut entry.caller, &mut entry.caller_issuer, &mut entry.context_id] {
        *text = text.replace(char::is_control, "\u{fffd}");
        if text.trim_start().starts_with(['=', '+', '-', '@']) {
            text.insert(0, '\'');
        }
    }
    entry
}
