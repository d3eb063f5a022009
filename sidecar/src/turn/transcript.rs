//! The conversation that is sent to an agent, put together from the notes of earlier runs.

use std::collections::HashSet;

use super::request::Turn;
use crate::machine::Entry;

/// The context so far, as the agent knows it.
#[derive(Default)]
pub struct Transcript {
    pub thread: Option<String>,
    /// A task failed or was cancelled on that thread, so the agent's memory of it differs from these entries.
    pub diverged: bool,
    /// One of those tasks ended before the agent had dealt with the answer to a pause.
    pub pause_left_open: bool,
    /// The agent ignores these entries, and has its own record of the thread.
    pub remembers_by_thread: bool,
    pub entries: Vec<Entry>,
}

impl Transcript {
    /// Takes the earlier runs' notes out of the turn.
    pub fn take_from(turn: &mut Turn) -> Self {
        let mut transcript = Self::default();
        let mut ids = HashSet::new();
        for past in std::mem::take(&mut turn.past) {
            transcript.diverged |= !past.completed && past.ordinal != turn.task.ordinal;
            transcript.pause_left_open |= past.ended_in_pause && past.ordinal != turn.task.ordinal;
            for notes in past.notes {
                transcript.remembers_by_thread |= notes.remembers_by_thread;
                if notes.thread.is_some() {
                    (transcript.thread, transcript.diverged, transcript.pause_left_open) = (notes.thread, false, false);
                }
                if notes.forget.iter().filter(|id| ids.remove(*id)).count() > 0 {
                    transcript.entries.retain(|entry| ids.contains(&entry.id));
                }
                // A retried run notes its input again.
                transcript.entries.extend(notes.entries.into_iter().filter(|entry| ids.insert(entry.id.clone())));
            }
        }
        transcript
    }

    /// Appends the entries that it lacks, and gives those.
    pub fn add(&mut self, mut entries: Vec<Entry>) -> Vec<Entry> {
        entries.retain(|new| !self.entries.iter().any(|known| known.id == new.id));
        self.entries.extend(entries.iter().cloned());
        entries
    }
}
