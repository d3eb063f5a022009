//! The agent-side transcript, which lets a context outlive the agent's memory.

use serde::{Deserialize, Serialize};

use a2a_wire::{Json, Message};

/// What one task that ran left in its context's transcript.
#[derive(Debug, PartialEq)]
pub struct Past {
    pub ordinal: i64,
    pub completed: bool,
    pub ended_in_pause: bool,
    /// Empty for an earlier task that did not complete.
    pub notes: Vec<Notes>,
}

/// What a run adds to the agent-side transcript. Only the agent's protocol reads the entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The conversation's name on the agent's side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<Entry>,
    /// Ids of earlier entries that the agent dropped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forget: Vec<String>,
    /// The agent was seen to be one that ignores the transcript, and keeps its own record of the thread.
    #[serde(rename = "remembersByThread", skip_serializing_if = "std::ops::Not::not")]
    pub remembers_by_thread: bool,
    /// The caller's message that the entries repeat, by version, so that the store need not hold its text twice.
    #[serde(skip)]
    pub repeats: Option<Box<(i64, Message)>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub body: Json,
}

impl Notes {
    pub fn is_empty(&self) -> bool {
        self.thread.is_none() && self.entries.is_empty() && self.forget.is_empty()
    }

    pub fn weight(&self) -> u64 {
        self.entries.iter().map(|entry| (entry.id.len() + entry.body.text().len()) as u64).sum()
    }

    pub fn extend(&mut self, later: Self) {
        self.thread = later.thread.or(self.thread.take());
        self.entries.extend(later.entries);
        self.forget.extend(later.forget);
        self.remembers_by_thread |= later.remembers_by_thread;
        self.repeats = later.repeats.or(self.repeats.take());
    }
}
