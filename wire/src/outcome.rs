//! How a task ended, as a message. It is derived each time the task is shown, and never stored.

use super::{Artifact, Content, Message, Part, Role, State, TaskView};

impl Artifact {
    /// Its text parts, which are the chunks of one text.
    pub fn text(&self) -> String {
        self.parts.iter().filter_map(Part::as_text).collect()
    }
}

impl TaskView {
    /// The artifacts' text. If they have none, their data as JSON text.
    pub fn reply_text(&self) -> Option<Part> {
        let parts = || self.artifacts.iter().flat_map(|artifact| &artifact.parts);
        let texts: Vec<_> = parts().filter(|part| part.as_text().is_some_and(|text| !text.is_empty())).collect();
        let pieces: Vec<String> = match texts[..] {
            // The usual case shares the text, and copies nothing.
            [only] => return Some(Part::new(only.content.clone())),
            [] => parts().filter_map(data_as_text).collect(),
            _ => self.artifacts.iter().map(Artifact::text).filter(|text| !text.is_empty()).collect(),
        };
        (!pieces.is_empty()).then(|| Part::text(pieces.join("\n\n")))
    }

    /// A message of the agent's in this task. `name` tells it from the others.
    pub fn agent_message(&self, name: &str, part: Part) -> Message {
        Message {
            message_id: format!("{}-{name}", self.id),
            context_id: Some(self.context_id.clone()),
            task_id: Some(self.id.clone()),
            role: Role::Agent,
            parts: vec![part],
            ..Message::default()
        }
    }

    /// The reply of a completed task, or else the status message of one that has ended.
    pub fn outcome(&self) -> Option<Message> {
        let reply = (self.status.state == State::Completed).then(|| self.reply_text()).flatten();
        let last_status = || self.status.message.as_deref().filter(|_| self.status.state.is_terminal()).cloned();
        reply.map(|text| self.agent_message("reply", text)).or_else(last_status)
    }

    /// Several clients take the end of `history` for the answer, which would otherwise be the caller's own words.
    pub fn add_outcome_to_history(&mut self) {
        // A task whose messages were left out or removed shows none.
        if self.history.is_empty() {
            return;
        }
        let state = self.status.state;
        let bare_ending = || self.agent_message("ended", Part::text(format!("The task was {}.", state.short_name())));
        let is_unanswered = matches!(state, State::Canceled | State::Rejected);
        self.history.extend(self.outcome().or_else(|| is_unanswered.then(bare_ending)));
    }
}

fn data_as_text(part: &Part) -> Option<String> {
    if let Content::Data(data) = &part.content { Some(data.text().to_owned()) } else { None }
}
