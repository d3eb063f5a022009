use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::payment::{Reply, Settlement};
use super::{Failure, Notes, Prompt, WebhookEdit};
use a2a_wire::{Artifact, ArtifactUpdate, Message};

#[derive(Clone, Debug)]
pub enum Input {
    /// A caller's follow-up or answer, with the headers to pass on.
    Message(Message, BTreeMap<String, String>),
    /// A caller's reply to an offer.
    Pay(Message, Reply),
    /// What came of try `number` at settling the authorization with this claim.
    Settled {
        claim: String,
        number: u32,
        settlement: Settlement,
    },
    Cancel,
    Webhook(WebhookEdit),
    /// The agent says that a sign-in finished.
    SignedIn,
    /// A replica takes the ready job.
    Start {
        home: String,
        lease: String,
    },
    /// The start of this run was stored, but its replica never learnt that.
    NeverStarted {
        run: u32,
    },
    /// `number` counts the run's reports from 1, so that one repeated after a doubtful commit is recognised.
    Progress {
        run: u32,
        number: u32,
        progress: Progress,
    },
    Finished {
        run: u32,
        outcome: Outcome,
    },
    /// The lease under which this run ran has ended.
    Lost {
        run: u32,
    },
    /// The time in [`super::Task::due`] has come.
    Tick,
}

#[derive(Clone, Debug)]
pub enum Progress {
    /// The agent is at work, and may say at what.
    Working(Option<Message>),
    Artifact(ArtifactUpdate),
    Handle(String),
    /// The follow-up with this version joined the running turn.
    Joined(i64),
    Notes(Notes),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Completed {
        artifacts: Vec<Artifact>,
        message: Option<Message>,
    },
    /// A bare message, from an agent that made no task of its own.
    Replied(Message),
    /// `message` replaces the text that would be made from the prompts.
    Paused {
        prompts: Vec<Prompt>,
        message: Option<Message>,
    },
    Failed(Failure),
    Canceled,
    Rejected(Option<Message>),
    /// The agent no longer knows the work that it was asked to pick up.
    Forgotten,
}
