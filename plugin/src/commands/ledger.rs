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
    /// Record that the refund due for this task has been made, and print nothing.
    #[arg(long, value_name = "TASK_ID")]
    mark_refunded: Option<String>,
}

pub async fn run(options: Options, kubectl: &Kubectl) -> anyhow::Result<Exit> {
    let Target::Name(name) = Target::parse(&options.agent)? else {
        bail!("the ledger is not served over HTTP; name an A2AAgent, or run `a2a-sidecar ledger` beside its store");
    };
    let deployment = format!("deployment/{}", base_name(&name));
    let action = match &options.mark_refunded {
        Some(task_id) => format!("--mark-refunded={task_id}"),
        None => format!("--format={}", options.output),
    };
    let args = ["exec", &deployment, "--container", SIDECAR_CONTAINER, "--", "a2a-sidecar", "ledger", &action];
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
