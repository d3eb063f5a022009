//! Gathers a run's reports into as few commits as keep the caller up to date.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::limits::budget::Permit;
use crate::machine::{Input, Outcome, Progress};
use crate::turn::Report;
use a2a_wire::{ArtifactUpdate, Content};

/// A fast model's tokens share a commit.
const CHUNK_DELAY: Duration = Duration::from_millis(50);

pub struct Pending {
    run: u32,
    count: u32,
    /// Whether appended text may be joined. An agent's own chunks are passed on as they came.
    join_text: bool,
    inputs: Vec<Input>,
    permit: Permit,
    /// When the inputs must be stored. Notes alone can wait for the next commit.
    pub due: Option<Instant>,
    pub handle: Option<String>,
    /// The request may have gone to the agent.
    pub begun: bool,
    /// The agent has the request.
    pub sent: bool,
    /// Output that the caller may not see yet is not worth a commit of its own.
    withheld: bool,
}

impl Pending {
    pub fn new(run: u32, handle: Option<String>, join_text: bool) -> Self {
        Self {
            run,
            count: 0,
            join_text,
            inputs: Vec::new(),
            permit: Permit::default(),
            due: None,
            handle,
            begun: false,
            sent: false,
            withheld: false,
        }
    }

    pub fn add(&mut self, report: Report) {
        let progress = match report {
            Report::Progress(progress) => progress,
            Report::Written(permit) => {
                self.permit = permit;
                return self.store_within(Duration::ZERO);
            }
            Report::Sent => return self.sent = true,
            Report::Begun => return self.begun = true,
        };
        match &progress {
            Progress::Notes(_) | Progress::Metadata(_) | Progress::Usage(_) => {}
            Progress::Artifact(chunk) if chunk.append && self.join(chunk) => return,
            Progress::Artifact(_) | Progress::Working(_) if self.withheld => {}
            Progress::Artifact(chunk) if chunk.append && !chunk.last_chunk => self.store_within(CHUNK_DELAY),
            Progress::Handle(handle) => {
                self.handle = Some(handle.clone());
                self.store_within(Duration::ZERO);
            }
            _ => self.store_within(Duration::ZERO),
        }
        self.count += 1;
        self.inputs.push(Input::Progress { run: self.run, number: self.count, progress });
    }

    pub fn set_withheld(&mut self, withheld: bool) {
        if std::mem::replace(&mut self.withheld, withheld) && !withheld {
            self.store_within(Duration::ZERO);
        }
    }

    fn store_within(&mut self, delay: Duration) {
        let due = Instant::now() + delay;
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
    }

    fn join(&mut self, chunk: &ArtifactUpdate) -> bool {
        let Some(Input::Progress { progress: Progress::Artifact(last), .. }) = self.inputs.last_mut() else {
            return false;
        };
        let same = self.join_text && last.artifact.artifact_id == chunk.artifact.artifact_id;
        match (last.artifact.parts.last_mut().map(|part| &mut part.content), chunk.artifact.parts.as_slice()) {
            (Some(Content::Text(text)), [part]) if same => {
                part.as_text().map(|more| Arc::make_mut(text).push_str(more)).is_some()
            }
            _ => false,
        }
    }

    pub fn finish(&mut self, outcome: Outcome) {
        self.inputs.push(Input::Finished { run: self.run, outcome });
    }

    /// The permit is to be dropped once the inputs are stored.
    pub fn take(&mut self) -> (Vec<Input>, Permit) {
        self.due = None;
        (std::mem::take(&mut self.inputs), std::mem::take(&mut self.permit))
    }
}
