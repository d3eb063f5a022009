use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::payment::{Booking, Offer};
use super::{Failure, Input, Job, Notes, Outcome, Task, WebhookEdit, Work};
use crate::caller::Caller;
use a2a_wire::{ArtifactUpdate, Error, Message, Role, State, Status, StreamItem, TaskView, Time};

/// Tasks are read by the hundred, outside any memory budget.
const LONGEST_STATUS_IN_TASK: u64 = 32 * 1024;

/// The settings that decide transitions.
#[derive(Clone, Debug)]
pub struct Rules {
    pub input_timeout_ms: i64,
    pub retry_lost_turns: bool,
    pub max_transcript_bytes: u64,
    /// Most bytes that callers' messages may bring one task to.
    pub max_task_bytes: u64,
    pub failure_text: BTreeMap<String, String>,
}

/// One entry of a task's log. A caller's view of the task is these, folded in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Message(Message),
    Status(Status),
    Artifact(ArtifactUpdate),
}

impl Event {
    /// Whether a view of the task needs it, since the task's row does not repeat it.
    pub fn is_content(&self) -> bool {
        !matches!(self, Self::Status(_)) || self.weight() > LONGEST_STATUS_IN_TASK
    }

    pub fn weight(&self) -> u64 {
        match self {
            Self::Message(message) => message.weight(),
            Self::Status(status) => 64 + status.message.as_deref().map_or(0, Message::weight),
            Self::Artifact(update) => update.artifact.weight(),
        }
    }

    /// The event as a stream or webhook carries it. `ends` tells the states that end the stream.
    pub fn into_update(self, task: &Task, ends: fn(State) -> bool) -> Option<StreamItem> {
        let (task_id, context_id) = (task.id.clone(), task.context_id.clone());
        match self {
            Self::Message(_) => None,
            Self::Status(status) => {
                Some(StreamItem::StatusUpdate { task_id, context_id, last: ends(status.state), status })
            }
            Self::Artifact(update) => Some(StreamItem::ArtifactUpdate { task_id, context_id, update }),
        }
    }

    pub fn fold_into(self, view: &mut TaskView) {
        match self {
            Self::Message(message) => view.history.push(message),
            Self::Status(status) => view.status = status,
            Self::Artifact(update) => view.add_artifact(update),
        }
    }
}

/// Where a new task stands in its context.
#[derive(Clone, Debug, Default)]
pub struct Opening {
    pub id: String,
    pub context_id: String,
    pub chosen_context: bool,
    pub caller: Caller,
    pub headers: BTreeMap<String, String>,
    pub previous: Option<Task>,
    pub queued: bool,
    /// What must be paid before the agent sees the task.
    pub offer: Option<Offer>,
    /// The most follow-ups that its price covers.
    pub follow_ups: Option<u32>,
}

/// The next version of a task, and what it adds to the log. It is stored whole or not at all.
#[derive(Clone, Debug)]
pub struct Change<'r> {
    pub task: Task,
    pub events: Vec<Event>,
    pub notes: Notes,
    pub booking: Option<Booking>,
    /// A try at settling is to be made once this is stored.
    pub settle: bool,
    pub webhook: Option<WebhookEdit>,
    /// Set when this change failed the task.
    pub failure: Option<Failure>,
    /// False while every input so far was out of date, so that there is nothing to store.
    pub touched: bool,
    pub state_before: State,
    pub receipts_before: usize,
    pub(super) now: Time,
    pub(super) rules: &'r Rules,
}

impl<'r> Change<'r> {
    pub fn to(mut task: Task, now: Time, rules: &'r Rules) -> Self {
        task.version += 1;
        // Replicas' clocks differ, and a task's statuses must not go back in time.
        let now = now.max(task.status.timestamp);
        Self {
            state_before: task.state(),
            receipts_before: task.payment.as_ref().map_or(0, |payment| payment.receipts.len()),
            booking: None,
            settle: false,
            webhook: None,
            task,
            events: Vec::new(),
            notes: Notes::default(),
            failure: None,
            touched: false,
            now,
            rules,
        }
    }

    pub fn open(opening: Opening, mut message: Message, now: Time, rules: &'r Rules) -> Self {
        let Opening { id, context_id, chosen_context, caller, headers, previous, queued, offer, follow_ups } = opening;
        let ordinal = previous.as_ref().map_or(0, |task| task.ordinal + 1);
        let past_bytes = previous.as_ref().map_or(0, Task::transcript_bytes);
        // The context's home is known only once the tasks ahead have run, so the scheduler looks it up.
        let queued = queued || previous.as_ref().is_some_and(|task| task.home.is_none());
        let task =
            Task { id, context_id, chosen_context, ordinal, caller, headers, queued, past_bytes, ..Task::default() };
        let mut change = Self::to(task, now, rules);
        change.task.follow_ups_left = follow_ups;
        let too_large = past_bytes + message.weight() > rules.max_transcript_bytes;
        if too_large {
            message.leave_out_content();
        }
        change.record(message);
        change.set_status(State::Submitted, None);
        if too_large {
            let text = "This message would take its context past the size limit. Start a new context, or send less.";
            change.end(State::Rejected, Some(Message::from_agent(text)));
        } else {
            change.task.taken = vec![change.task.version];
            match offer {
                Some(offer) => change.make_offer(offer),
                None => change.make_ready(Job::Deliver),
            }
        }
        change
    }

    /// Only a caller's inputs are refused. Any other that no longer fits the task changes nothing.
    pub fn apply(&mut self, input: Input) -> Result<(), Error> {
        match input {
            Input::Message(message, headers) => self.receive(message, headers)?,
            Input::Pay(message, reply) => self.pay(message, reply)?,
            Input::Settled { claim, number, settlement } => self.settled(&claim, number, settlement),
            Input::Webhook(edit) => self.edit_webhook(edit)?,
            Input::Cancel => self.cancel()?,
            Input::SignedIn => self.signed_in(),
            Input::Start { home, lease } if self.task.work == Work::Ready => self.start(home, lease),
            Input::NeverStarted { run } if self.task.is_running(run) => self.make_ready(self.task.job),
            Input::Progress { run, number, progress } if self.task.is_running(run) && number > self.task.reported => {
                self.task.reported = number;
                self.progress(progress);
            }
            Input::Finished { run, outcome } if self.task.is_running(run) => self.finished(outcome),
            Input::Lost { run } if self.task.is_running(run) => self.lost(),
            Input::Tick if self.task.due().is_some_and(|due| due <= self.now) => self.tick(),
            _ => {}
        }
        Ok(())
    }

    pub fn feeds_webhooks(&self) -> bool {
        !self.task.webhooks.is_empty() && self.events.iter().any(|event| !matches!(event, Event::Message(_)))
    }

    pub(super) fn record(&mut self, mut message: Message) {
        message.task_id = Some(self.task.id.clone());
        message.context_id = Some(self.task.context_id.clone());
        self.task.size += message.weight();
        self.events.push(Event::Message(message));
        self.touched = true;
    }

    pub(super) fn add_artifact(&mut self, update: ArtifactUpdate) {
        // An offer's own artifact is added before the task has a payment.
        self.task.payment.iter_mut().for_each(|payment| payment.delivered = true);
        self.task.size += update.artifact.weight();
        self.events.push(Event::Artifact(update));
        self.touched = true;
    }

    /// Logs the status, unless it says what the current one says.
    pub(super) fn set_status(&mut self, state: State, message: Option<Message>) {
        let message = match &self.task.payment {
            Some(payment) => Some(payment.annotate(message)),
            None => message.filter(|message| !message.parts.is_empty()),
        };
        let current = &self.task.status;
        let same_words = current.message.as_deref().map(|said| (&said.parts, &said.metadata))
            == message.as_ref().map(|said| (&said.parts, &said.metadata));
        if current.state == state && same_words && !self.task.long_status && current.timestamp != Time::default() {
            return;
        }
        let message = message.map(|message| {
            self.task.size += message.weight();
            Box::new(Message {
                message_id: format!("{}-{}-{}", self.task.id, self.task.version, self.events.len()),
                task_id: Some(self.task.id.clone()),
                context_id: Some(self.task.context_id.clone()),
                role: Role::Agent,
                ..message
            })
        });
        let event = Event::Status(Status { state, message: message.clone(), timestamp: self.now });
        self.task.long_status = event.is_content();
        self.task.status = Status { state, message: message.filter(|_| !event.is_content()), timestamp: self.now };
        self.events.push(event);
        self.touched = true;
    }

    pub(super) fn make_ready(&mut self, job: Job) {
        self.task.job = job;
        self.task.work = Work::Ready;
        self.touched = true;
    }

    pub(super) fn end(&mut self, state: State, message: Option<Message>) {
        self.close_payment(state);
        self.set_status(state, message);
        self.task.taken.clear();
        self.task.inbox.clear();
        // The log names the trace in which a task ended.
        self.task.headers.retain(|name, _| name == "traceparent");
        self.rest();
    }

    pub(super) fn rest(&mut self) {
        self.task.work = Work::Idle;
        self.task.pause = None;
        self.task.handle = None;
        self.touched = true;
    }

    /// Ends the task against the agent's will, and has the agent told if it still holds something for it.
    pub(super) fn stop(&mut self, state: State, message: Option<Message>) {
        // A run sees that its task ended, and stops the agent itself.
        if matches!(self.task.work, Work::Running(_)) {
            return self.end(state, message);
        }
        let (pause, handle) = (self.task.pause.take(), self.task.handle.take());
        self.end(state, message);
        if pause.is_some() || handle.is_some() {
            (self.task.pause, self.task.handle) = (pause, handle);
            self.make_ready(Job::Release);
        }
    }

    /// Notes the failure for the log, and gives what the caller is told.
    pub(super) fn failure_message(&mut self, failure: Failure) -> Option<Message> {
        let text = failure.text(&self.rules.failure_text, &self.task.id);
        self.failure = Some(failure);
        Some(Message::from_agent(text))
    }

    pub(super) fn fail(&mut self, failure: Failure) {
        if self.task.withholds() {
            return self.withhold(Outcome::Failed(failure));
        }
        let message = self.failure_message(failure);
        self.end(State::Failed, message);
    }
}
