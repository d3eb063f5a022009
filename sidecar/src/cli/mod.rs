//! The `a2a-sidecar` command.

mod ledger;

use std::io::Read;
use std::path::PathBuf;
use std::process::ExitCode;

use a2a_spec::Manifest;
use anyhow::Context;
use clap::{Parser, Subcommand};

use crate::machine::Rules;
use crate::secrets::Secrets;
use crate::server;
use crate::store::{self, Access, Endpoint, Location, PostgresSettings, Store};
use crate::telemetry::logs;

const BAD_MANIFEST: u8 = 2;

/// Serves A2A in front of the agent on 127.0.0.1, as an A2AAgent manifest describes.
#[derive(Parser)]
#[command(name = "a2a-sidecar", version)]
struct Options {
    /// The A2AAgent, as YAML or JSON. The file may hold other objects too.
    #[arg(long, global = true, env = "A2A_MANIFEST", value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// The folder of the SQLite database.
    #[arg(long, global = true, env = "A2A_DATA_DIR", value_name = "DIR", default_value = "data")]
    data_dir: PathBuf,
    /// A Secret is read from DIR/<name>/<key>.
    #[arg(long, global = true, env = "A2A_SECRETS_DIR", value_name = "DIR", default_value = "secrets")]
    secrets_dir: PathBuf,
    #[command(flatten)]
    server: server::Options,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Writes everything stored for this agent to standard output. Works beside a running sidecar.
    Export,
    /// Adds an export, read from standard input, to this agent's store.
    Import,
    /// Prints this agent's payments, oldest first. Works beside a running sidecar.
    Ledger(Box<ledger::Options>),
}

pub fn main() -> ExitCode {
    let options = Options::parse();
    let manifest = match read_manifest(&options) {
        Ok(manifest) => manifest,
        Err(error) => {
            eprintln!("{error:#}");
            logs::leave_termination_message(&format!("{error:#}"));
            return ExitCode::from(BAD_MANIFEST);
        }
    };
    let serving = options.command.is_none();
    if serving {
        logs::start();
    }
    let Err(error) = run(options, manifest) else { return ExitCode::SUCCESS };
    let error = format!("{error:#}");
    if serving {
        tracing::error!(error, "cannot start");
        logs::leave_termination_message(&error);
    }
    eprintln!("a2a-sidecar: {error}");
    ExitCode::FAILURE
}

fn read_manifest(options: &Options) -> anyhow::Result<Manifest> {
    let path = options.manifest.as_ref().context("--manifest FILE is required; see --help")?;
    let mut bytes = Vec::new();
    // Enough to tell that a file is over the manifest's size limit.
    let read = std::fs::File::open(path).and_then(|file| file.take(2 * 1024 * 1024).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Manifest::parse(&bytes)?)
}

fn run(options: Options, manifest: Manifest) -> anyhow::Result<()> {
    // Fails only if a provider is installed already.
    let _ = crate::tls::provider().install_default();
    // One thread serves requests: a sidecar is paid for in every Pod, and waits far more than it computes.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let result = runtime.block_on(async {
        let secrets = Secrets::new(options.secrets_dir.clone());
        let location = location(&options, &manifest, &secrets)?;
        let open = async |access| Store::open(&location, &store::agent_name(&manifest), access).await;
        match options.command {
            None => return server::serve(options.server, manifest, secrets, location).await,
            Some(Command::Ledger(ledger)) => ledger.run(&open(ledger.access()).await?, &manifest, &secrets).await?,
            Some(Command::Export) => {
                eprintln!("exported {} rows", open(Access::ReadOnly).await?.export(std::io::stdout().lock()).await?)
            }
            Some(Command::Import) => {
                eprintln!(
                    "imported {} rows",
                    open(Access::Import).await?.import(std::io::stdin().lock(), &Rules::of(&manifest.spec)).await?
                )
            }
        }
        Ok(())
    });
    runtime.shutdown_background();
    logs::flush();
    result
}

fn location(options: &Options, manifest: &Manifest, secrets: &Secrets) -> anyhow::Result<Location> {
    let Some(postgres) = manifest.spec.storage.postgres.clone() else {
        return Ok(Location::Sqlite(options.data_dir.clone()));
    };
    let (url, ca) = (postgres.url_secret_ref, postgres.ca_secret_ref);
    let (url_name, ca_name) = (url.name.clone(), ca.as_ref().unwrap_or(&url).name.clone());
    let endpoint = secrets.watch_all([&url_name, &ca_name], move |[with_url, with_ca]| {
        Endpoint::parse(with_url.text(&url.key)?, ca.as_ref().map(|ca| with_ca.get(&ca.key)).transpose()?)
    });
    Ok(Location::Postgres(PostgresSettings {
        endpoint: endpoint.context("spec.storage.postgres")?,
        lease: postgres.lease.get(),
    }))
}
