//! Some popular clients read only part of what A2A offers, and would show their users an empty or garbled answer with
//! no error. Each is recognised by its request, and gets the same task in a shape that it reads.

use a2a_wire::{Artifact, ArtifactUpdate, Content, Error, Json, Message, Part, State, StreamItem, TaskView};
use http::header::USER_AGENT;
use http::request::Parts;
use serde_json::json;

use super::Version;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Client {
    #[default]
    Standard,
    /// Keeps only the last chunk of an artifact, and takes those before it for a preview.
    Adk,
    /// Reads `history`, or in a stream artifacts and messages. It takes any task for the end of a stream, and
    /// notices an error only by the HTTP status.
    Agno,
    /// Shows its model only the status messages of a stream, and its user every text in the stream, joined by spaces.
    CrewAi,
    /// Reads the status message or else the first artifact. In a stream it joins every text.
    LiteLlm,
}

impl Client {
    /// Who made this send. `id` is the JSON-RPC request's.
    pub fn recognize(
        head: &Parts,
        version: Version,
        id: Option<&Json>,
        message: &Message,
        accepted_output_modes: &[String],
    ) -> Self {
        let is_from_adk = |part: &Part| part.is_marked_as_user_input() || part.opens_relayed_context();
        if message.parts.iter().any(is_from_adk) {
            Self::Adk
        } else if version != Version::V03 {
            Self::Standard
        } else if head.uri.path().ends_with('/') && id == Some(&Json::of(&message.message_id)) {
            Self::Agno
        } else if accepted_output_modes == ["application/json"] {
            Self::CrewAi
        } else if head.headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"litellm/")) {
            Self::LiteLlm
        } else {
            Self::Standard
        }
    }

    pub fn reads_json_rpc_errors(self) -> bool {
        self != Self::Agno
    }

    /// Makes a task ready to be the result of a send, or the first item of a stream.
    pub fn present(self, task: &mut TaskView, history_length: Option<usize>) {
        let state = task.status.state;
        task.add_outcome_to_history();
        match self {
            Self::Agno if !state.is_terminal() => task.history.extend(task.status.message.as_deref().cloned()),
            Self::LiteLlm if state == State::Completed => task.status.message = task.outcome().map(Box::new),
            _ => {}
        }
        task.limit_history(history_length);
    }
}

/// Rewrites the items of one stream for a client that is not [`Client::Standard`].
pub struct Adapter {
    client: Client,
    /// The task as the items so far have shown it.
    task: TaskView,
    /// That of the last status update.
    status_metadata: Option<Json>,
}

impl Adapter {
    pub fn new(client: Client) -> Option<Self> {
        (client != Client::Standard).then(|| Self { client, task: TaskView::default(), status_metadata: None })
    }

    /// What to send in place of `item`.
    pub fn adapt(&mut self, item: StreamItem) -> Vec<StreamItem> {
        match item {
            item if self.client == Client::Adk => self.for_adk(item),
            StreamItem::Task(task) => vec![self.opening(task)],
            StreamItem::ArtifactUpdate { update, .. } => self.artifact(update).into_iter().collect(),
            StreamItem::StatusUpdate { status, last, metadata, .. } => {
                (self.task.status, self.status_metadata) = (status, metadata);
                if last { self.closing() } else { vec![self.progress()] }
            }
            StreamItem::Message(_) => vec![item],
        }
    }

    /// What to send ahead of an error that ends the stream.
    pub fn before_error(&self, error: &Error) -> Option<StreamItem> {
        let text = || self.task.agent_message("error", Part::text(&error.message));
        (!self.client.reads_json_rpc_errors()).then(|| StreamItem::Message(text()))
    }

    /// Ends each artifact with the whole of it.
    fn for_adk(&mut self, item: StreamItem) -> Vec<StreamItem> {
        match &item {
            StreamItem::Task(task) => (self.task.id, self.task.context_id) = (task.id.clone(), task.context_id.clone()),
            StreamItem::ArtifactUpdate { update, .. } => {
                self.task.add_artifact(update.clone());
                if update.last_chunk {
                    return self.take_whole(|artifact| artifact.artifact_id == update.artifact.artifact_id);
                }
            }
            StreamItem::StatusUpdate { status, .. } if status.state == State::Completed => {
                return self.take_whole(|_| true).into_iter().chain([item]).collect();
            }
            StreamItem::StatusUpdate { .. } | StreamItem::Message(_) => {}
        }
        vec![item]
    }

    /// One update for each of the `wanted` artifacts that have been collected.
    fn take_whole(&mut self, wanted: impl Fn(&Artifact) -> bool) -> Vec<StreamItem> {
        let taken: Vec<_> = self.task.artifacts.extract_if(.., |artifact| wanted(artifact)).collect();
        taken.into_iter().map(|artifact| self.artifact_update(ArtifactUpdate::whole(artifact))).collect()
    }

    fn opening(&mut self, mut task: TaskView) -> StreamItem {
        if task.status.state.is_at_rest() {
            return StreamItem::Task(task);
        }
        task.status.message = None;
        self.task = TaskView { history: Vec::new(), artifacts: Vec::new(), ..task.clone() };
        if self.client == Client::Agno { self.progress() } else { StreamItem::Task(task) }
    }

    /// A working status without its text, which would become part of the answer.
    fn progress(&mut self) -> StreamItem {
        self.task.status.message = None;
        self.status_update(false)
    }

    fn artifact(&mut self, mut update: ArtifactUpdate) -> Option<StreamItem> {
        let earlier = self.task.artifacts.iter().find(|known| known.artifact_id == update.artifact.artifact_id);
        let replaced = earlier.filter(|_| !update.append).map(Artifact::text);
        self.task.add_artifact(update.clone());
        if self.client == Client::CrewAi {
            return None;
        }
        // These clients append whatever comes, so a replacement that only goes on is sent as what it adds.
        if let Some(added) = replaced.and_then(|shown| Some(update.artifact.text().strip_prefix(&shown)?.to_owned())) {
            (update.artifact.parts, update.append) = (vec![Part::text(added)], true);
        }
        Some(self.artifact_update(update))
    }

    fn closing(&mut self) -> Vec<StreamItem> {
        let reply = self.task.outcome().filter(|_| self.task.status.state == State::Completed);
        let streamed_text = self.task.artifacts.iter().any(|artifact| !artifact.text().is_empty());
        let mut items = Vec::new();
        match (self.client, reply) {
            (Client::CrewAi, reply) => {
                let completed = self.task.status.state == State::Completed;
                items = self.take_whole(|_| completed);
                if let Some(reply) = reply {
                    // As data, the model sees it and the user does not get it twice.
                    self.task.status.message = Some(Box::new(if streamed_text { as_data(reply) } else { reply }));
                }
            }
            (_, Some(_)) if streamed_text => self.task.status.message = None,
            (_, Some(reply)) => self.task.status.message = Some(Box::new(reply)),
            (_, None) => {}
        }
        if self.client == Client::Agno {
            items.extend(self.task.status.message.as_deref().cloned().map(StreamItem::Message));
        }
        items.push(self.status_update(true));
        items
    }

    fn status_update(&self, last: bool) -> StreamItem {
        let TaskView { id, context_id, status, .. } = &self.task;
        let metadata = self.status_metadata.clone();
        StreamItem::StatusUpdate {
            task_id: id.clone(),
            context_id: context_id.clone(),
            status: status.clone(),
            metadata,
            last,
        }
    }

    fn artifact_update(&self, mut update: ArtifactUpdate) -> StreamItem {
        join_text(&mut update.artifact);
        StreamItem::ArtifactUpdate { task_id: self.task.id.clone(), context_id: self.task.context_id.clone(), update }
    }
}

/// Makes one part of several chunks, of which these clients would take the first, or put spaces between them.
fn join_text(artifact: &mut Artifact) {
    if artifact.parts.iter().filter_map(Part::as_text).count() > 1 {
        let text = Part::text(artifact.text());
        artifact.parts.retain(|part| part.as_text().is_none());
        artifact.parts.insert(0, text);
    }
}

fn as_data(reply: Message) -> Message {
    let data = Json::of(&json!({"reply": a2a_wire::text_of(&reply.parts)}));
    Message { parts: vec![Part::new(Content::Data(data))], ..reply }
}
