//! Recognises the ways in which frameworks pause. Most of them end the run as if it had succeeded.

use std::collections::{BTreeMap, HashMap, HashSet};

use a2a_spec::QuestionRule;
use serde_json::Value;
use wildmatch::WildMatch;

use super::answers::{AnswerFormat, Route};
use super::events::{Custom, Interrupt, RunOutcome};
use super::messages::{AgentMessage, ToolCall};
use crate::machine::{Prompt, PromptKind};
use a2a_wire::Json;

/// The tool call by which Google ADK asks to confirm another.
pub const ADK_CONFIRMATION: &str = "adk_request_confirmation";
const SIGN_IN: &str = "a2a-operator:sign_in";

/// A LangGraph `interrupt(value)`.
#[derive(Clone)]
pub struct GraphInterrupt {
    id: Option<String>,
    value: Value,
    schema: Value,
}

/// What a finished run left behind.
pub struct FinishedRun<'a> {
    pub messages: &'a [AgentMessage],
    pub running: &'a BTreeMap<String, String>,
    pub graph: &'a [GraphInterrupt],
    pub holds_our_messages: bool,
}

fn value(json: Option<&Json>) -> Value {
    json.and_then(|json| json.parse().ok()).unwrap_or_default()
}

fn at<'v>(value: &'v Value, pointer: &str) -> &'v Value {
    value.pointer(pointer).unwrap_or(&Value::Null)
}

impl GraphInterrupt {
    pub fn from_event(event: Custom) -> Self {
        let raw = value(event.raw_event.as_ref());
        // The event's own value is the original written as a string.
        let value = raw.get("value").cloned().unwrap_or_else(|| value(event.value.as_ref()));
        Self { id: at(&raw, "/id").as_str().map(String::from), value, schema: at(&raw, "/response_schema").clone() }
    }
}

pub fn prompts(run: &FinishedRun<'_>, outcome: &RunOutcome, rules: &[QuestionRule]) -> Vec<Prompt> {
    let answered: HashSet<&str> = run.messages.iter().filter_map(|message| message.tool_call_id.as_deref()).collect();
    let calls = || run.messages.iter().flat_map(|message| &message.tool_calls);
    let unanswered = || calls().filter(|call| !answered.contains(call.id.as_str()));

    let mut graph = run.graph.to_vec();
    let (from_graph, standard): (Vec<_>, Vec<_>) = outcome.interrupts.iter().partition(|interrupt| {
        interrupt.reason.as_deref() == Some("langgraph:interrupt")
            || graph.iter().any(|known| known.id.as_ref() == Some(&interrupt.id))
    });
    if graph.is_empty() {
        let raw = |interrupt: &Interrupt| at(&value(interrupt.metadata.as_ref()), "/langgraph/raw").clone();
        graph.extend(from_graph.into_iter().map(|each| GraphInterrupt {
            id: Some(each.id.clone()),
            value: raw(each),
            schema: value(each.response_schema.as_ref()),
        }));
    }
    if !graph.is_empty() {
        let tools: Vec<&str> =
            unanswered().map(|call| &call.function.name).chain(run.running.values()).map(String::as_str).collect();
        return graph.iter().flat_map(|each| graph_prompts(each, &tools, run.holds_our_messages, rules)).collect();
    }

    let by_id: HashMap<&str, &ToolCall> = calls().map(|call| (call.id.as_str(), call)).collect();
    let interrupt_ids: HashSet<&str> = standard.iter().map(|interrupt| interrupt.id.as_str()).collect();
    let pending: HashSet<&str> = outcome.pending_tool_call_ids.iter().map(String::as_str).collect();
    let mut prompts = Vec::new();
    let mut covered: HashSet<String> = HashSet::new();
    for call in unanswered().filter(|call| call.function.name == ADK_CONFIRMATION) {
        let arguments: Value = serde_json::from_str(&call.function.arguments).unwrap_or_default();
        let guarded = at(&arguments, "/originalFunctionCall");
        covered.extend([call.id.as_str()].into_iter().chain(at(guarded, "/id").as_str()).map(String::from));
        let text = approve(at(guarded, "/name").as_str().unwrap_or("the tool"), at(guarded, "/args"));
        let route = Route::Confirmation { call: call.id.clone(), declared: interrupt_ids.contains(call.id.as_str()) };
        prompts.push(Prompt::new(text, PromptKind::Approval, Json::of(&route)));
    }
    for interrupt in standard {
        if !covered.contains(&interrupt.id) {
            prompts.push(standard_prompt(
                interrupt,
                interrupt.tool_call_id.as_deref().and_then(|id| by_id.get(id).copied()),
                rules,
            ));
        }
        covered.extend(interrupt.tool_call_id.clone());
    }
    // Some agents report no results for the tools that they ran. Text after a call shows that the run went on.
    let last_text = run.messages.iter().rposition(AgentMessage::has_reply_text).unwrap_or(0);
    let at_the_end: HashSet<&str> =
        run.messages.iter().skip(last_text).flat_map(|message| &message.tool_calls).map(|call| &*call.id).collect();
    for call in unanswered().filter(|call| !covered.contains(&call.id)) {
        let declared = pending.contains(call.id.as_str());
        if declared || at_the_end.contains(&*call.id) {
            prompts.push(tool_question(call, !declared));
        }
    }
    let unseen =
        outcome.pending_tool_call_ids.iter().filter(|id| !covered.contains(*id) && !by_id.contains_key(id.as_str()));
    prompts.extend(unseen.map(|id| tool_question(&ToolCall { id: id.clone(), ..ToolCall::default() }, false)));
    prompts
}

fn approve(tool: &str, arguments: impl std::fmt::Display) -> String {
    format!("Approve {tool}({arguments})?")
}

/// The text of a pause whose value may be any JSON.
fn text_in(value: &Value) -> Option<&str> {
    value.as_str().or_else(|| ["question", "message", "prompt"].into_iter().find_map(|key| value.get(key)?.as_str()))
}

fn label(option: &Value) -> String {
    option.as_str().or_else(|| option.get("label")?.as_str()).map_or_else(|| option.to_string(), String::from)
}

fn listed_options(value: &Value) -> Vec<String> {
    let options = ["options", "choices"].into_iter().find_map(|key| value.get(key)?.as_array());
    options.into_iter().flatten().map(label).collect()
}

fn sign_in_text(message: Option<&str>, details: &Value) -> String {
    let code = at(details, "/code").as_str().map(|code| format!("Code: {code}"));
    let lines = [Some(message.unwrap_or("Sign in to continue.")), at(details, "/url").as_str(), code.as_deref()];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// What a response schema asks for, if it is one yes-or-no, one choice or one text.
fn read_schema(schema: &Value) -> Option<(PromptKind, AnswerFormat)> {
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
    Some((kind, AnswerFormat { field, choices }))
}

/// A pause that does not say what it wants is an approval: any text at all would pass `if interrupt(...)`.
fn unknown_kind(
    text: &str,
    tools: &[&str],
    options: Vec<String>,
    rules: &[QuestionRule],
) -> (PromptKind, AnswerFormat) {
    let applies = |rule: &QuestionRule| {
        let all_tools =
            |pattern: &String| !tools.is_empty() && tools.iter().all(|tool| WildMatch::new(pattern).matches(tool));
        rule.tool.as_ref().is_none_or(all_tools)
            && rule.text.as_ref().is_none_or(|pattern| WildMatch::new(pattern).matches(text))
    };
    let kind = if rules.iter().any(applies) {
        PromptKind::Question { options, free_text: true }
    } else {
        PromptKind::Approval
    };
    (kind, AnswerFormat::default())
}

fn standard_prompt(interrupt: &Interrupt, call: Option<&ToolCall>, rules: &[QuestionRule]) -> Prompt {
    let from_call = call.map(|call| approve(&call.function.name, &call.function.arguments));
    let mut text = interrupt.message.clone().or(from_call).unwrap_or_else(|| "The agent asks whether to go on.".into());
    let metadata = value(interrupt.metadata.as_ref());
    let (kind, form) = match (interrupt.reason.as_deref(), read_schema(&value(interrupt.response_schema.as_ref()))) {
        (Some(SIGN_IN), _) => {
            text = sign_in_text(interrupt.message.as_deref(), &metadata);
            (PromptKind::SignIn, AnswerFormat::default())
        }
        (_, Some(asked)) => asked,
        (Some("tool_call" | "confirmation"), None) => (PromptKind::Approval, AnswerFormat::field("approved")),
        (Some("input_required"), None) => {
            (PromptKind::Question { options: listed_options(&metadata), free_text: true }, AnswerFormat::default())
        }
        (_, None) => {
            unknown_kind(&text, call.map(|call| &*call.function.name).as_slice(), listed_options(&metadata), rules)
        }
    };
    Prompt::new(text, kind, Json::of(&Route::Interrupt { id: interrupt.id.clone(), form }))
}

fn graph_prompts(interrupt: &GraphInterrupt, tools: &[&str], had_history: bool, rules: &[QuestionRule]) -> Vec<Prompt> {
    let GraphInterrupt { id, value, schema } = interrupt;
    // LangChain's human-in-the-loop middleware wants one decision for each action.
    if let Some(actions) = at(value, "/action_requests").as_array().filter(|actions| !actions.is_empty()) {
        let route = Json::of(&Route::Decision { id: id.clone(), had_history });
        let text = |action| approve(at(action, "/name").as_str().unwrap_or("the tool"), at(action, "/args"));
        return actions.iter().map(|action| Prompt::new(text(action), PromptKind::Approval, route.clone())).collect();
    }
    let (text, (kind, form)) = if at(value, "/reason") == SIGN_IN {
        (sign_in_text(text_in(value), value), (PromptKind::SignIn, AnswerFormat::default()))
    } else {
        let text = text_in(value).map_or_else(|| value.to_string(), String::from);
        let asked = read_schema(schema).unwrap_or_else(|| unknown_kind(&text, tools, listed_options(value), rules));
        (text, asked)
    };
    vec![Prompt::new(text, kind, Json::of(&Route::Graph { id: id.clone(), form, had_history }))]
}

/// A call that the agent left for the caller to answer. The answer is its result, and runs nothing.
fn tool_question(call: &ToolCall, needs_release: bool) -> Prompt {
    let ToolCall { id, function, .. } = call;
    let arguments: Value = serde_json::from_str(&function.arguments).unwrap_or_default();
    let text = text_in(&arguments).map_or_else(
        || format!("The agent needs the result of {}({}).", function.name, function.arguments),
        String::from,
    );
    let kind = PromptKind::Question { options: listed_options(&arguments), free_text: true };
    Prompt::new(text, kind, Json::of(&Route::ToolResult { call: id.clone(), needs_release }))
}
