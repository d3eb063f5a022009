//! JSON logs on standard output.

use std::io::{BufWriter, Stdout, Write, stdout};
use std::sync::LazyLock;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

static UNWRITTEN: LazyLock<Mutex<BufWriter<Stdout>>> = LazyLock::new(|| Mutex::new(BufWriter::new(stdout())));
static LOGGED: Notify = Notify::const_new();

/// The lines of requests that are served together share one write.
struct Lines {
    /// A problem is in the log before a caller hears of it.
    at_once: bool,
}

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        UNWRITTEN.lock().write_all(line)?;
        if self.at_once {
            self.flush()?
        } else {
            LOGGED.notify_one()
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        UNWRITTEN.lock().flush()
    }
}

/// Runs each time the work that was ready has had its turn.
pub async fn write_out() {
    loop {
        LOGGED.notified().await;
        flush();
    }
}

pub fn flush() {
    // There is nowhere left to report a log that cannot be written.
    let _ = UNWRITTEN.lock().flush();
}

pub fn start() {
    // Only our own lines: a library's could quote a header or a URL.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    let writer = (|| Lines { at_once: true }).with_max_level(Level::WARN).or_else(|| Lines { at_once: false });
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_current_span(false)
        .with_span_list(false);
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// The kubelet puts this in the Pod's status, from where the operator reports it.
pub fn leave_termination_message(text: &str) {
    const FILE: &str = "/dev/termination-log";
    if std::path::Path::new(FILE).exists() {
        let _ = std::fs::write(FILE, text);
    }
}
