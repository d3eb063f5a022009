//! Reads a run's events into new transcript entries and an outcome.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::events::{self, Custom, Event, Finished, Text, ToolCall, ToolResult};
use super::messages::{Call, Draft, Function};
use super::pauses::{self, ADK_CONFIRMATION, Evidence, GraphInterrupt};
use crate::machine::{Entry, Failure, FailureCode, Notes, Outcome, Progress};
use crate::turn::{Agent, Link, Result, bad_response};
use a2a_wire::{Artifact, Content, Json, Message, Part};

const FILE_EVENT: &str = "a2a-operator:file";
/// What each message or call costs beyond its text, so that an endless run of empty ones hits the limit too.
const ITEM_BYTES: u64 = 64;

pub struct Reading<'a> {
    agent: &'a Agent,
    run_id: &'a str,
    sent: HashSet<String>,
    /// Calls already in the transcript, which a resumed agent may announce again.
    sent_calls: HashSet<String>,
    /// The paused graph held messages, so a snapshot with none of ours means that it lost them.
    anchored: bool,
    drafts: Vec<Draft>,
    /// Positions in `drafts`, by the agent's message id and by call id.
    messages: HashMap<String, usize>,
    calls: HashMap<String, usize>,
    open_text: Option<usize>,
    open_call: Option<String>,
    /// Names of the calls with no result yet, by id.
    running: BTreeMap<String, String>,
    /// Ids in the last snapshot that we had sent.
    kept: Option<HashSet<String>>,
    snapshot_bytes: u64,
    interrupts: Vec<GraphInterrupt>,
    files: Vec<Artifact>,
    /// The caller has seen text that the outcome must put right.
    streamed: bool,
}

impl<'a> Reading<'a> {
    pub fn new(agent: &'a Agent, run_id: &'a str, sent: Vec<Entry>, resumed: bool, anchored: bool) -> Self {
        let earlier = sent.iter().filter(|_| resumed).filter_map(|entry| entry.body.parse::<Draft>().ok());
        Self {
            agent,
            run_id,
            sent_calls: earlier.flat_map(|draft| draft.tool_calls).map(|call| call.id).collect(),
            sent: sent.into_iter().map(|entry| entry.id).collect(),
            anchored,
            drafts: Vec::new(),
            messages: HashMap::new(),
            calls: HashMap::new(),
            open_text: None,
            open_call: None,
            running: BTreeMap::new(),
            kept: None,
            snapshot_bytes: 0,
            interrupts: Vec::new(),
            files: Vec::new(),
            streamed: false,
        }
    }

    /// Takes one event, and gives back the one that ends the run.
    pub fn read(&mut self, data: &str, link: &mut Link) -> Result<Option<Finished>> {
        match events::parse(data)? {
            Event::Text(text) => self.text(text, link)?,
            Event::ToolCall(call) => self.tool_call(call, link)?,
            Event::ToolResult(result) => self.tool_result(result, link)?,
            Event::Snapshot(snapshot) => self.snapshot(snapshot.messages, link)?,
            Event::Custom(custom) => self.custom(custom, data.len() as u64, link)?,
            Event::Finished(finished) => return Ok(Some(finished)),
            Event::Error(error) => {
                let plain = |code: &String| {
                    (1..=64).contains(&code.len())
                        && code.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
                };
                let code = error.code.filter(plain).map_or(FailureCode::AgentError, FailureCode::Own);
                return Err(Failure::new(code, error.message.unwrap_or_default()));
            }
            Event::Other => {}
        }
        Ok(None)
    }

    pub fn joined(&mut self, entry: Entry) {
        self.drafts.push(Draft { whole: Some(entry.body), ..Draft::new(entry.id, "user") });
    }

    /// The agent's id, unless it gave none or the transcript has it already.
    fn unique(&self, id: Option<&str>) -> String {
        let unused = id.filter(|id| !self.sent.contains(*id) && !self.messages.contains_key(*id));
        unused.map_or_else(|| format!("{}-{}", self.run_id, self.drafts.len()), String::from)
    }

    /// The position of the message with this id, which is started if it is new.
    fn message(&mut self, id: Option<String>, role: &str, link: &mut Link) -> Result<usize> {
        if let Some(position) = id.as_ref().and_then(|id| self.messages.get(id)) {
            return Ok(*position);
        }
        link.spend(ITEM_BYTES + id.as_ref().map_or(0, String::len) as u64)?;
        self.drafts.push(Draft::new(self.unique(id.as_deref()), role));
        self.messages.extend(id.map(|id| (id, self.drafts.len() - 1)));
        Ok(self.drafts.len() - 1)
    }

    fn text(&mut self, event: Text, link: &mut Link) -> Result<()> {
        let position = match (event.message_id, self.open_text) {
            (None, Some(open)) => open,
            (id, _) => self.message(id, event.role.as_deref().unwrap_or("assistant"), link)?,
        };
        self.open_text = Some(position);
        if let (Some(draft), Some(delta)) =
            (self.drafts.get_mut(position), event.delta.filter(|delta| !delta.is_empty()))
        {
            link.spend(delta.len() as u64)?;
            if self.agent.stream_tokens && draft.role == "assistant" {
                link.token(&delta, draft.text.is_empty());
                self.streamed = true;
            }
            draft.text.push_str(&delta);
            draft.whole = None;
        }
        Ok(())
    }

    fn tool_call(&mut self, event: ToolCall, link: &mut Link) -> Result<()> {
        let Some(id) = event.tool_call_id.or(self.open_call.take()) else { return Ok(()) };
        if let Some(name) = event.tool_call_name.filter(|_| !self.running.contains_key(&id)) {
            link.spend(ITEM_BYTES + (id.len() + name.len()) as u64)?;
            self.show_activity(Some(&name), link);
            self.running.insert(id.clone(), name.clone());
            if !self.sent_calls.contains(&id) && !self.calls.contains_key(&id) {
                // Calls made together share one message. Otherwise ADK applies only the last of their `resume` entries.
                let position = match (event.parent_message_id, self.drafts.last()) {
                    (None, Some(last)) if !last.tool_calls.is_empty() => self.drafts.len() - 1,
                    (parent, _) => self.message(parent.or(Some(id.clone())), "assistant", link)?,
                };
                let call = Call {
                    id: id.clone(),
                    kind: "function".into(),
                    function: Function { name, arguments: String::new() },
                };
                self.drafts.get_mut(position).into_iter().for_each(|draft| draft.tool_calls.push(call.clone()));
                self.calls.insert(id.clone(), position);
            }
        }
        let draft = self.calls.get(&id).and_then(|position| self.drafts.get_mut(*position));
        let call = draft.and_then(|draft| draft.tool_calls.iter_mut().rev().find(|call| call.id == id));
        if let (Some(call), Some(delta)) = (call, event.delta) {
            link.spend(delta.len() as u64)?;
            call.function.arguments.push_str(&delta);
        }
        self.open_call = Some(id);
        Ok(())
    }

    fn tool_result(&mut self, event: ToolResult, link: &mut Link) -> Result<()> {
        let content = event.content.unwrap_or_else(|| Json::of(&""));
        link.spend(ITEM_BYTES + (content.text().len() + event.tool_call_id.len()) as u64)?;
        if self.running.remove(&event.tool_call_id).is_some() {
            self.show_activity(self.running.values().next().map(String::as_str), link);
        }
        self.drafts.push(Draft::tool_result(self.unique(event.message_id.as_deref()), &event.tool_call_id, content));
        self.open_text = None;
        Ok(())
    }

    fn show_activity(&self, tool: Option<&str>, link: &Link) {
        if self.agent.tool_activity && tool != Some(ADK_CONFIRMATION) {
            link.report(Progress::Working(tool.map(|tool| Message::from_agent(format!("Running {tool}")))));
        }
    }

    /// A snapshot is the agent's own record, and overrules what it streamed.
    fn snapshot(&mut self, messages: Vec<Json>, link: &mut Link) -> Result<()> {
        let all = messages
            .into_iter()
            .map(Draft::from_whole)
            .collect::<serde_json::Result<Vec<_>>>()
            .map_err(bad_response)?;
        let (kept, mut new): (Vec<_>, Vec<_>) = all.into_iter().partition(|draft| self.sent.contains(&draft.id));
        if kept.is_empty() {
            // The agent renamed our messages, so only what follows the last of them is new.
            new.drain(..new.iter().rposition(|draft| draft.role == "user").map_or(0, |last| last + 1));
        }
        let bytes =
            new.iter().filter_map(|draft| draft.whole.as_ref()).map(|whole| whole.text().len() as u64).sum::<u64>();
        let streamed = self.drafts.iter().map(|draft| draft.text.len() as u64).sum::<u64>();
        link.spend(bytes.saturating_sub(self.snapshot_bytes.max(streamed)))?;
        self.snapshot_bytes = self.snapshot_bytes.max(bytes);
        self.messages = new.iter().enumerate().map(|(position, draft)| (draft.id.clone(), position)).collect();
        let calls = new
            .iter()
            .enumerate()
            .flat_map(|(position, draft)| draft.tool_calls.iter().map(move |call| (call.id.clone(), position)));
        self.calls = calls.collect();
        (self.drafts, self.open_text) = (new, None);
        self.kept = Some(kept.into_iter().map(|draft| draft.id).collect());
        Ok(())
    }

    fn custom(&mut self, event: Custom, bytes: u64, link: &mut Link) -> Result<()> {
        if event.name == "on_interrupt" {
            link.spend(bytes)?;
            self.interrupts.push(GraphInterrupt::from_event(event));
        } else if event.name == FILE_EVENT {
            link.spend(bytes)?;
            let part: Part = event
                .value
                .unwrap_or_else(|| Json::of(&()))
                .parse()
                .map_err(|error| bad_response(format_args!("{FILE_EVENT}: {error}")))?;
            let artifact_id = format!("{}-file-{}", self.run_id, self.files.len() + 1);
            self.files.push(Artifact {
                artifact_id,
                name: part.filename.clone(),
                parts: vec![part],
                ..Artifact::default()
            });
        }
        Ok(())
    }

    pub fn outcome(self, finished: Finished, link: &mut Link) -> Result<Outcome> {
        let holds_our_messages = self.kept.as_ref().is_some_and(|kept| !kept.is_empty());
        if self.anchored && self.kept.is_some() && !holds_our_messages {
            return Ok(Outcome::Forgotten);
        }
        let evidence =
            Evidence { drafts: &self.drafts, running: &self.running, graph: &self.interrupts, holds_our_messages };
        let prompts = pauses::prompts(&evidence, &finished.outcome, &self.agent.settings.questions);
        let reply =
            self.drafts.iter().rev().find(|draft| draft.has_reply_text()).map(|draft| link.reply(draft.text.as_str()));
        let ran_a_tool = self.drafts.iter().any(|draft| draft.role == "tool");

        let forget = self
            .kept
            .iter()
            .filter(|_| holds_our_messages)
            .flat_map(|kept| self.sent.difference(kept).cloned())
            .collect();
        link.note(Notes { thread: None, entries: self.drafts.into_iter().map(Draft::into_entry).collect(), forget });
        match finished.outcome.kind.as_deref() {
            Some("cancelled") => return Ok(Outcome::Canceled),
            None | Some("success") if prompts.is_empty() => {}
            None | Some("success" | "interrupt") => {
                self.files
                    .into_iter()
                    .for_each(|file| link.report(Progress::Artifact(a2a_wire::ArtifactUpdate::whole(file))));
                return Ok(Outcome::Paused { prompts, message: None });
            }
            Some(other) => return Err(bad_response(format_args!("the run ended with the unknown outcome {other:?}"))),
        }
        link.spend(finished.result.as_ref().map_or(0, |result| result.text().len() as u64))?;
        let result = finished
            .result
            .map(|result| link.artifact("result", Part::new(Content::Data(result)).typed("application/json")));
        // Structured output takes the text's place, except that text already streamed must end up true.
        let reply = reply.filter(|_| result.is_none() || self.streamed);
        let retraction = (self.streamed && reply.is_none()).then(|| link.reply(""));
        let mut artifacts: Vec<_> = result.into_iter().chain(reply).chain(self.files).collect();
        if artifacts.is_empty() && !ran_a_tool {
            return Err(Failure::new(
                FailureCode::EmptyReply,
                "the run finished with no text, result, file or tool result",
            ));
        }
        artifacts.extend(retraction);
        Ok(Outcome::Completed { artifacts, message: None })
    }
}
