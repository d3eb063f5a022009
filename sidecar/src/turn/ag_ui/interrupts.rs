//! Makes prompts of interrupts: AG-UI's own, and LangGraph's.

use a2a_wire::Json;
use serde_json::{Value, json};

use super::answers::{AnswerFormat, Route};
use super::events::{Custom, Interrupt};
use super::messages::ToolCall;
use crate::machine::{Prompt, PromptKind};
use crate::turn::approvals::{
    PauseRules, Verdicts, approval_text, approval_text_for, at, label, listed_options, text_in, to_value,
};

pub const CREWAI_FEEDBACK: &str = "crewai:human_feedback";
const SIGN_IN: &str = "a2a-operator:sign_in";

/// What a prompt asks for, and how its answer is written.
type Asked = (PromptKind, AnswerFormat);

fn approval(verdicts: Verdicts) -> Asked {
    (PromptKind::Approval, AnswerFormat::verdicts(verdicts))
}

fn question(options: Vec<String>) -> Asked {
    (PromptKind::Question { options, free_text: true }, AnswerFormat::default())
}

/// A pause that does not say what it wants is an approval: any text at all would pass `if interrupt(...)`.
fn unknown_kind(text: &str, tools: &[&str], details: &Value, rules: &PauseRules) -> Asked {
    match rules.is_question(text, tools) {
        true => question(listed_options(details)),
        false => (PromptKind::Approval, AnswerFormat::default()),
    }
}

/// What a response schema asks for, if it is one yes-or-no, one choice or one text.
fn read_schema(schema: &Value) -> Option<Asked> {
    let properties = schema.get("properties").and_then(Value::as_object);
    let (field, wanted) = match properties {
        Some(all) if all.contains_key("approved") => {
            return Some((PromptKind::Approval, AnswerFormat::field("approved")));
        }
        Some(all) if all.len() == 1 => all.iter().next().map(|(name, wanted)| (Some(name.clone()), wanted))?,
        _ => (None, schema),
    };
    let choices = wanted.get("enum").and_then(Value::as_array).cloned().unwrap_or_default();
    let kind = match wanted.get("type").and_then(Value::as_str) {
        _ if !choices.is_empty() => {
            PromptKind::Question { options: choices.iter().map(label).collect(), free_text: false }
        }
        Some("boolean") => PromptKind::Approval,
        Some("string") => PromptKind::Question { options: Vec::new(), free_text: true },
        _ => return None,
    };
    Some((kind, AnswerFormat { field, choices, verdicts: None }))
}

fn sign_in_text(message: Option<&str>, details: &Value) -> String {
    let code = at(details, "/code").as_str().map(|code| format!("Code: {code}"));
    let lines = [Some(message.unwrap_or("Sign in to continue.")), at(details, "/url").as_str(), code.as_deref()];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// Adds the tool and its arguments to an approval whose text lacks them.
fn with_call(text: Option<String>, call: Option<(&str, String)>) -> Option<String> {
    let compact = |text: &str| text.split_whitespace().collect::<String>();
    match (text, call) {
        (None, Some((tool, arguments))) => Some(approval_text(tool, arguments)),
        (Some(text), Some((tool, arguments)))
            if !text.contains(tool) || !compact(&text).contains(&compact(&arguments)) =>
        {
            Some(format!("{text}\nTool: {tool}({arguments})"))
        }
        (text, _) => text,
    }
}

fn name_and_arguments(call: &ToolCall) -> (&str, String) {
    (&call.function.name, call.function.arguments.clone())
}

/// The call as Strands, Mastra and Microsoft Agent Framework describe it, also when they have not streamed it.
fn call_in_metadata(metadata: &Value) -> Option<(&str, String)> {
    let places = [
        ("/tool_name", "/tool_input"),
        ("/mastra/toolName", "/mastra/args"),
        ("/agent_framework/function_call/name", "/agent_framework/function_call/arguments"),
    ];
    places
        .into_iter()
        .find_map(|(name, arguments)| Some((at(metadata, name).as_str()?, at(metadata, arguments).to_string())))
}

/// The interrupt's message, with what CrewAI wants reviewed and Strands' reason.
fn own_text(interrupt: &Interrupt, metadata: &Value) -> Option<String> {
    let show =
        |value: &Value| (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), String::from));
    let message = interrupt.message.clone().filter(|message| !message.trim().is_empty());
    let lines = [show(at(metadata, "/crewai/output")), message, show(at(metadata, "/reason"))];
    lines.into_iter().flatten().reduce(|text, line| format!("{text}\n{line}"))
}

/// `call` is the tool call that was interrupted, if that is known.
pub fn standard_prompt(interrupt: &Interrupt, call: Option<&ToolCall>, rules: &PauseRules) -> Prompt {
    let (metadata, reason) = (to_value(interrupt.metadata.as_ref()), interrupt.reason.as_deref());
    let route = |form| Json::of(&Route::Interrupt { id: interrupt.id.clone(), form });
    if reason == Some(SIGN_IN) {
        let text = sign_in_text(interrupt.message.as_deref(), &metadata);
        return Prompt::new(text, PromptKind::SignIn, route(AnswerFormat::default()));
    }
    let (text, call) = (own_text(interrupt, &metadata), call.map(name_and_arguments));
    let call = call.or_else(|| call_in_metadata(&metadata));
    let tools: Vec<&str> = call.iter().map(|(tool, _)| *tool).collect();
    let matched = interrupt.message.clone().or_else(|| text.clone()).or_else(|| with_call(None, call.clone()));
    let matched = matched.unwrap_or_default();
    let asked = rules.approval(&matched, &tools).map(approval);
    let asked = asked.or_else(|| read_schema(&to_value(interrupt.response_schema.as_ref())));
    let (kind, form) = asked.unwrap_or_else(|| match reason {
        Some("tool_call" | "confirmation" | "mastra:tool_approval") => {
            (PromptKind::Approval, AnswerFormat::field("approved"))
        }
        Some("input_required") => question(listed_options(&metadata)),
        // A flow gets its feedback as text.
        Some(CREWAI_FEEDBACK) if !rules.is_question(&matched, &tools) => {
            approval(Verdicts::of(|yes| json!(if yes { "yes" } else { "no" })))
        }
        _ => unknown_kind(&matched, &tools, &metadata, rules),
    });
    let text = if kind == PromptKind::Approval || text.is_none() { with_call(text, call) } else { text };
    Prompt::new(text.unwrap_or_else(|| "The agent asks whether to go on.".into()), kind, route(form))
}

/// A LangGraph `interrupt(value)`.
#[derive(Clone)]
pub struct GraphInterrupt {
    id: Option<String>,
    value: Value,
    schema: Value,
}

impl GraphInterrupt {
    pub fn from_event(event: Custom) -> Self {
        let raw = to_value(event.raw_event.as_ref());
        // The event's own value is the original written as a string.
        let value = raw.get("value").cloned().unwrap_or_else(|| to_value(event.value.as_ref()));
        Self { id: at(&raw, "/id").as_str().map(String::from), value, schema: at(&raw, "/response_schema").clone() }
    }

    pub fn from_standard(interrupt: &Interrupt) -> Option<Self> {
        (interrupt.reason.as_deref() == Some("langgraph:interrupt")).then(|| Self {
            id: Some(interrupt.id.clone()),
            value: at(&to_value(interrupt.metadata.as_ref()), "/langgraph/raw").clone(),
            schema: to_value(interrupt.response_schema.as_ref()),
        })
    }

    /// LangGraph does not say which of the open `tools` interrupted. `call` is the open call if there is just one.
    pub fn prompts(
        &self,
        tools: &[&str],
        call: Option<&ToolCall>,
        had_history: bool,
        rules: &PauseRules,
    ) -> Vec<Prompt> {
        let Self { id, value, schema } = self;
        // LangChain's human-in-the-loop middleware wants one decision for each action.
        if let Some(actions) = at(value, "/action_requests").as_array().filter(|actions| !actions.is_empty()) {
            let route = Json::of(&Route::Decision { id: id.clone(), had_history });
            let prompt = |action| Prompt::new(approval_text_for(action, "name"), PromptKind::Approval, route.clone());
            return actions.iter().map(prompt).collect();
        }
        let route = |form| Json::of(&Route::Graph { id: id.clone(), form, had_history });
        if at(value, "/reason") == SIGN_IN {
            return vec![Prompt::new(
                sign_in_text(text_in(value), value),
                PromptKind::SignIn,
                route(AnswerFormat::default()),
            )];
        }
        let text = text_in(value).map_or_else(|| value.to_string(), String::from);
        let asked = rules.approval(&text, tools).map(approval).or_else(|| read_schema(schema));
        let (kind, form) = asked.unwrap_or_else(|| unknown_kind(&text, tools, value, rules));
        let call = call.filter(|_| kind == PromptKind::Approval).map(name_and_arguments);
        vec![Prompt::new(with_call(Some(text), call).unwrap_or_default(), kind, route(form))]
    }
}
