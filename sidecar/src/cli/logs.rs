//! JSON logs on standard output.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn start() {
    // Only our own lines: a library's could quote a header or a URL.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    let lines = tracing_subscriber::fmt::layer()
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
