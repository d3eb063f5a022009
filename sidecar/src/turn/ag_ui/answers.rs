//! Gives each answer back in the one shape that its framework reads as meant.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::messages::AgentMessage;
use crate::machine::{Answer, Entry, Failure, FailureCode, Prompt};
use crate::turn::approvals::Verdicts;
use crate::turn::errors::Result;
use crate::turn::request::Turn;
use a2a_wire::Json;

/// How a prompt's answer gets back to the agent. It is stored with the prompt, so its JSON must stay readable.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Route {
    /// An entry of the standard `resume` list.
    Interrupt { id: String, form: AnswerFormat },
    /// LangGraph's `Command(resume=...)`.
    Graph {
        id: Option<String>,
        form: AnswerFormat,
        /// Whether the graph had our messages when it paused.
        #[serde(rename = "anchored")]
        had_history: bool,
    },
    /// One of the decisions that LangChain's middleware wants in that command.
    Decision {
        id: Option<String>,
        /// Whether the graph had our messages when it paused.
        #[serde(rename = "anchored")]
        had_history: bool,
    },
    /// A tool message for ADK's confirmation call.
    Confirmation {
        call: String,
        /// ADK also reported the call as an interrupt, and then insists on a `resume` entry.
        #[serde(default)]
        declared: bool,
    },
    ToolResult {
        call: String,
        /// ADK keeps one of its execution slots for the call until it is answered or cancelled.
        #[serde(rename = "holdsASlot")]
        needs_release: bool,
        /// Set if the call is an approval.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        format: Option<AnswerFormat>,
    },
}

/// How an answer is written: bare or under one field, and with each option as its own JSON value.
#[derive(Default, Serialize, Deserialize)]
pub struct AnswerFormat {
    pub field: Option<String>,
    pub choices: Vec<Value>,
    /// In place of `true` and `false`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdicts: Option<Verdicts>,
}

impl AnswerFormat {
    pub fn field(name: &str) -> Self {
        Self { field: Some(name.into()), ..Self::default() }
    }

    pub fn verdicts(verdicts: Verdicts) -> Self {
        Self { verdicts: Some(verdicts), ..Self::default() }
    }

    fn fill(&self, turn: &Turn, prompt: &Prompt) -> Value {
        let value = match &prompt.answer {
            Some(Answer::Approved(approved)) => self.verdicts.as_ref().map_or(json!(approved), |it| it.pick(*approved)),
            Some(Answer::SignedIn) => json!({"signedIn": true}),
            _ if prompt.is_sign_in() => json!({"signedIn": false, "message": turn.answer_text(prompt)}),
            Some(Answer::Chosen(index)) if !self.choices.is_empty() => json!(self.choices.get(*index)),
            _ => json!(turn.answer_text(prompt)),
        };
        match &self.field {
            Some(field) => json!({field: value}),
            None => value,
        }
    }
}

/// What a request carries to go on from a pause.
#[derive(Default)]
pub struct Resumption {
    pub resume: Vec<Json>,
    pub command: Option<Json>,
    pub tool_messages: Vec<Entry>,
    pub had_history: bool,
    /// Ids of the interrupts that were denied.
    pub denied: HashSet<String>,
}

fn routes(turn: &Turn) -> Result<Vec<(&Prompt, Route)>> {
    let foreign = |_| Failure::new(FailureCode::PauseLost, "the task paused under another spec.agent.protocol");
    turn.prompts.iter().map(|prompt| Ok((prompt, prompt.route.parse().map_err(foreign)?))).collect()
}

fn tool_message(turn: &Turn, prompt: &Prompt, call: &str, content: &str) -> Entry {
    let id = Turn::entry_id(&turn.task, prompt.answered_in.unwrap_or(turn.task.version));
    AgentMessage::tool_result(format!("{id}-{call}"), call, Json::of(&content)).into_entry()
}

fn resolved(id: &str, payload: &Value) -> Json {
    Json::of(&json!({"interruptId": id, "status": "resolved", "payload": payload}))
}

impl Resumption {
    fn confirm(&mut self, call: &str, declared: bool, confirmed: bool) {
        // ADK gives this id to the message that it makes of a `resume` entry, so it knows ours when replayed.
        let id = format!("resume-{call}");
        let content = Json::of(&json!({"confirmed": confirmed}).to_string());
        self.tool_messages.push(AgentMessage::tool_result(id, call, content).into_entry());
        self.resume.extend(declared.then(|| resolved(call, &json!({"approved": confirmed}))));
    }
}

pub fn resumption(turn: &Turn) -> Result<Resumption> {
    let mut out = Resumption::default();
    let mut graph: BTreeMap<Option<String>, Value> = BTreeMap::new();
    let mut decisions: BTreeMap<Option<String>, Vec<Value>> = BTreeMap::new();
    for (prompt, route) in routes(turn)? {
        let approved = prompt.answer == Some(Answer::Approved(true));
        match route {
            Route::Interrupt { id, form } => {
                out.resume.push(resolved(&id, &form.fill(turn, prompt)));
                out.denied.extend((prompt.answer == Some(Answer::Approved(false))).then_some(id));
            }
            Route::Graph { id, form, had_history } => {
                out.had_history |= had_history;
                graph.insert(id, form.fill(turn, prompt));
            }
            Route::Decision { id, had_history } => {
                out.had_history |= had_history;
                decisions.entry(id).or_default().push(json!({"type": if approved { "approve" } else { "reject" }}));
            }
            Route::Confirmation { call, declared } => out.confirm(&call, declared, approved),
            Route::ToolResult { call, format, .. } => {
                let content = match format.unwrap_or_default().fill(turn, prompt) {
                    Value::String(text) => text,
                    other => other.to_string(),
                };
                out.tool_messages.push(tool_message(turn, prompt, &call, &content));
            }
        }
    }
    graph.extend(decisions.into_iter().map(|(id, decisions)| (id, json!({"decisions": decisions}))));
    if graph.contains_key(&None)
        && turn.prompts.len() > 1
        && graph.values().any(|value| value.get("decisions").is_none())
    {
        return Err(Failure::new(
            FailureCode::AgentBadResponse,
            "several interrupts with no ids cannot each be given their own answer",
        ));
    }
    let by_id = |graph: BTreeMap<_, _>| {
        graph.into_iter().filter_map(|(id, value): (Option<String>, _)| Some((id?, value))).collect()
    };
    let resume = graph.remove(&None).or_else(|| (!graph.is_empty()).then(|| Value::Object(by_id(graph))));
    out.command = resume.map(|resume| Json::of(&json!({"resume": resume})));
    Ok(out)
}

/// Refuses every prompt, even those already answered. `None` if the agent holds nothing for the pause.
pub fn refusal(turn: &Turn) -> Result<Option<Resumption>> {
    let mut out = Resumption::default();
    for (_, route) in routes(turn)? {
        match route {
            Route::Confirmation { call, declared } => out.confirm(&call, declared, false),
            Route::ToolResult { call, needs_release: true, .. } => {
                out.resume.push(Json::of(&json!({"interruptId": call, "status": "cancelled"})))
            }
            _ => {}
        }
    }
    Ok((!out.resume.is_empty() || !out.tool_messages.is_empty()).then_some(out))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::PromptKind;

    fn denied(route: &Value) -> Turn {
        let prompt = Prompt::new("Go on?", PromptKind::Approval, Json::of(route));
        Turn { prompts: vec![Prompt { answer: Some(Answer::Approved(false)), ..prompt }], ..Turn::default() }
    }

    #[test]
    fn the_routes_of_the_first_release_are_read_and_written_unchanged() {
        let form = json!({"field": "approved", "choices": []});
        for (route, sent) in [
            (json!({"interrupt": {"id": "i", "form": form}}), r#""payload":{"approved":false}"#),
            (json!({"graph": {"id": "i", "form": form, "anchored": true}}), r#"{"i":{"approved":false}}"#),
            (json!({"decision": {"id": null, "anchored": false}}), r#"{"decisions":[{"type":"reject"}]}"#),
            (json!({"confirmation": {"call": "c", "declared": false}}), r#"{\"confirmed\":false}"#),
            (json!({"toolResult": {"call": "c", "holdsASlot": true}}), r#""toolCallId":"c""#),
        ] {
            assert_eq!(serde_json::to_value(Route::deserialize(&route).unwrap()).unwrap(), route);
            let Resumption { resume, command, tool_messages, .. } = resumption(&denied(&route)).unwrap();
            let request = Json::of(&(resume, command, tool_messages));
            assert!(request.text().contains(sent), "{}", request.text());
        }
    }
}
