use std::io::BufRead;

use a2a_operator::names::base_name;
use a2a_spec::SIDECAR_CONTAINER;
use anyhow::{Context, bail};

use super::Exit;
use crate::agent::Target;
use crate::kubectl::Kubectl;
use crate::terminal;

#[derive(clap::Args)]
pub struct Options {
    /// An A2AAgent's name.
    agent: String,
    /// The ledger's format.
    #[arg(short, long, alias = "format", value_name = "FORMAT", default_value = "csv", value_parser = ["csv", "json"])]
    output: String,
    /// Only entries from this date or time on, such as 2026-03-01 (in UTC) or 2026-03-01T09:00:00+01:00.
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Only entries before this date or time.
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Only entries with one of these statuses, such as refund-due,received.
    #[arg(long)]
    status: Option<String>,
    /// Only this wallet's entries.
    #[arg(long, value_name = "ADDRESS")]
    payer: Option<String>,
    /// Only this caller's entries.
    #[arg(long, value_name = "NAME")]
    caller: Option<String>,
    /// Only this task's entries.
    #[arg(long, value_name = "TASK_ID")]
    task: Option<String>,
    /// Print the sums for each wallet and token, in place of the entries.
    #[arg(long)]
    totals: bool,
    /// Print where the ledger and the chain differ, and fail if they do.
    #[arg(long)]
    check: bool,
    /// Record that you have sent this task's money back, and print nothing.
    #[arg(long, value_name = "TASK_ID")]
    mark_refunded: Option<String>,
    /// The refund's transaction, which the buyer is then shown.
    #[arg(long, value_name = "HASH", requires = "mark_refunded")]
    transaction: Option<String>,
    /// Record that nothing is owed for this task's `received` entry, and print nothing.
    #[arg(long, value_name = "TASK_ID")]
    dismiss: Option<String>,
}

impl Options {
    /// The flags of `a2a-sidecar ledger`, which checks their values.
    fn flags(self) -> Vec<String> {
        let prints = self.mark_refunded.is_none() && self.dismiss.is_none();
        let values = [
            ("format", prints.then_some(self.output)),
            ("since", self.since),
            ("until", self.until),
            ("status", self.status),
            ("payer", self.payer),
            ("caller", self.caller),
            ("task", self.task),
            ("mark-refunded", self.mark_refunded),
            ("transaction", self.transaction),
            ("dismiss", self.dismiss),
        ];
        let switches = [self.totals.then(|| "--totals".into()), self.check.then(|| "--check".into())];
        let values = values.into_iter().map(|(name, value)| Some(format!("--{name}={}", value?)));
        values.chain(switches).flatten().collect()
    }
}

pub async fn run(options: Options, kubectl: &Kubectl) -> anyhow::Result<Exit> {
    let Target::Name(name) = Target::parse(&options.agent)? else {
        bail!("the ledger is not served over HTTP; name an A2AAgent, or run `a2a-sidecar ledger` beside its store");
    };
    let deployment = format!("deployment/{}", base_name(&name));
    let flags = options.flags();
    let mut args = vec!["exec", &deployment, "--container", SIDECAR_CONTAINER, "--", "a2a-sidecar", "ledger"];
    args.extend(flags.iter().map(String::as_str));
    let mut running = kubectl.spawn(&args)?;
    let copy = running.read(|mut ledger| {
        let mut line = Vec::new();
        while ledger.read_until(b'\n', &mut line)? > 0 {
            terminal::print_exactly(&std::mem::take(&mut line))?;
        }
        Ok(())
    });
    copy.await?;
    running.finish().await.with_context(|| format!("the ledger of {name}"))?;
    Ok(Exit::Success)
}
