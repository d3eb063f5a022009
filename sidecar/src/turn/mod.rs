//! Hands a turn to the agent over localhost, in the protocol that it speaks.

mod a2a;
mod ag_ui;
mod files;
mod frames;
mod link;
mod localhost;
mod openai;
mod presence;
mod quote;
mod request;

use std::net::SocketAddr;

use a2a_spec::{A2AAgentSpec, Protocol};
pub use files::Uploads;
pub use link::{Link, Report};
pub use presence::Presence;
pub use request::Turn;

use crate::machine::{Failure, FailureCode, Job, Outcome, Task};
use a2a_wire::Json;

pub struct Agent {
    settings: a2a_spec::Agent,
    tool_activity: bool,
    stream_tokens: bool,
    http: localhost::Localhost,
    /// Where the agent reaches the sidecar.
    admin: SocketAddr,
    discovered: a2a::Discovered,
    model: openai::Model,
    pub uploads: Uploads,
    pub presence: Presence,
}

type Result<T> = std::result::Result<T, Failure>;

fn bad_response(error: impl std::fmt::Display) -> Failure {
    Failure::new(FailureCode::AgentBadResponse, error.to_string())
}

/// The start of something that the agent sent, for the log.
fn excerpt(text: &str) -> &str {
    text.get(..text.floor_char_boundary(2000)).unwrap_or_default()
}

impl Agent {
    pub fn new(spec: &A2AAgentSpec, admin: SocketAddr) -> Self {
        Self {
            settings: spec.agent.clone(),
            tool_activity: spec.tool_activity,
            stream_tokens: spec.stream_tokens,
            http: localhost::Localhost::new(&spec.agent),
            admin,
            discovered: a2a::Discovered::default(),
            model: openai::Model::default(),
            uploads: Uploads::new(spec),
            presence: Presence::new(spec.agent.port),
        }
    }

    /// Does the task's job. Dropping the future hangs up on the agent.
    pub async fn run(&self, mut turn: Turn, link: &mut Link) -> Outcome {
        let work = async {
            for message in turn.messages.values_mut() {
                link.hold(self.uploads.download_into(message).await);
            }
            match (self.settings.protocol, turn.task.job) {
                (Protocol::AgUi, Job::Release) => Box::pin(ag_ui::release(self, turn)).await,
                (Protocol::A2a, Job::Release) => {
                    Box::pin(a2a::cancel(self, &turn.task, turn.task.handle.as_deref())).await
                }
                (Protocol::AgUi, Job::Deliver | Job::Resume) => Box::pin(ag_ui::run(self, turn, link)).await,
                (Protocol::A2a, _) => Box::pin(a2a::run(self, turn, link)).await,
                (Protocol::OpenAi, Job::Deliver) => Box::pin(openai::run(self, turn, link)).await,
                // Left by another protocol, before the manifest changed.
                (Protocol::AgUi | Protocol::OpenAi, _) => Ok(Outcome::Forgotten),
            }
        };
        let limit = &self.settings.turn_timeout;
        let late = || {
            Failure::new(FailureCode::TurnTimeout, format!("the turn ran longer than spec.agent.turnTimeout ({limit})"))
        };
        tokio::time::timeout(limit.get(), work).await.unwrap_or_else(|_| Err(late())).unwrap_or_else(Outcome::Failed)
    }

    /// Whether hanging up is not enough to stop a run, so that [`Self::stop`] needs the task's handle.
    pub fn stops_by_handle(&self) -> bool {
        self.settings.protocol == Protocol::A2a
    }

    /// Tells the agent that nobody wants the work any more.
    pub async fn stop(&self, task: &Task, handle: &str) {
        if let Err(failure) = a2a::cancel(self, task, Some(handle)).await {
            tracing::warn!(task_id = task.id, error = failure.error, "the agent did not take the cancel");
        }
    }

    pub fn takes_follow_ups(&self) -> bool {
        self.settings.follow_up_path.is_some()
    }

    /// The agent's own card, if it has one.
    pub fn card(&self) -> Option<Json> {
        self.discovered.card()
    }

    /// Why the agent cannot take a turn now.
    pub fn problem(&self) -> Option<String> {
        let absent = || format!("the agent does not listen on 127.0.0.1:{} (spec.agent.port)", self.settings.port);
        let no_card = |problem| format!("the agent has no usable A2A card: {problem}");
        let unfit = || self.discovered.problem().map(no_card).or_else(|| self.model.problem());
        (!self.presence.is_up()).then(|| unfit().unwrap_or_else(absent))
    }

    /// Keeps [`Self::presence`] and [`Self::card`] up to date, and calls `on_up` when the agent appears.
    pub async fn watch(&self, on_up: impl Fn()) {
        let meet = || async {
            match self.settings.protocol {
                Protocol::AgUi => true,
                Protocol::A2a => self.discovered.refresh(self).await.is_ok(),
                Protocol::OpenAi => self.model.is_loaded(self).await,
            }
        };
        self.presence.watch(meet, on_up).await;
    }
}
