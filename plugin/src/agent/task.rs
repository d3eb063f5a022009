//! A task, pieced together from a stream's events. It stays JSON, so that `-o json` loses no field.

use serde_json::{Map, Value, json};

use crate::http::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum State {
    Submitted,
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

impl State {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub fn wire_name(self) -> String {
        format!("TASK_STATE_{}", self.name().to_uppercase().replace('-', "_"))
    }

    pub fn is_busy(self) -> bool {
        matches!(self, Self::Submitted | Self::Working)
    }

    pub fn is_waiting(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }
}

/// Also holds a bare message, with which an agent may answer instead.
#[derive(Default)]
pub struct Task(Value);

impl From<Value> for Task {
    fn from(value: Value) -> Self {
        Self(value)
    }
}

impl Task {
    pub fn json(&self) -> &Value {
        &self.0
    }

    pub fn id(&self) -> &str {
        self.0.text("/id")
    }

    pub fn context_id(&self) -> &str {
        self.0.text("/contextId")
    }

    pub fn state(&self) -> State {
        let name = self.0.text("/status/state").trim_start_matches("TASK_STATE_").replace('_', "-");
        let unstated = if self.0.get("messageId").is_some() { State::Completed } else { State::Submitted };
        clap::ValueEnum::from_str(&name, true).unwrap_or(unstated)
    }

    pub fn status_text(&self) -> String {
        describe_parts(self.0.list("/status/message/parts"))
    }

    pub fn wants_payment(&self) -> bool {
        self.state().is_waiting() && self.0.at("/status/message/metadata/x402.payment.status").is_string()
    }

    /// What the agent produced: the artifacts, or else the words with which it finished.
    pub fn replies(&self) -> &[Value] {
        match (self.0.list("/artifacts"), self.state()) {
            ([], State::Completed) => std::slice::from_ref(self.0.pointer("/status/message").unwrap_or(&self.0)),
            (artifacts, _) => artifacts,
        }
    }

    pub fn apply(&mut self, event: Value) {
        let Value::Object(mut event) = event else { return };
        if let Some(whole) = event.remove("task").or_else(|| event.remove("message")) {
            self.0 = whole;
        } else if let Some(update) = event.get("statusUpdate") {
            self.update(update, |task| drop(task.insert("status".into(), update.at("/status").clone())));
        } else if let Some(update) = event.get("artifactUpdate") {
            self.update(update, |task| add_artifact(task, update));
        }
    }

    fn update(&mut self, update: &Value, change: impl FnOnce(&mut Map<String, Value>)) {
        if !self.0.is_object() {
            self.0 = json!({"id": update.at("/taskId"), "contextId": update.at("/contextId")});
        }
        if let Some(task) = self.0.as_object_mut() {
            change(task);
        }
    }
}

fn add_artifact(task: &mut Map<String, Value>, update: &Value) {
    let Some(artifacts) = task.entry("artifacts").or_insert_with(|| json!([])).as_array_mut() else { return };
    let new = update.at("/artifact");
    match artifacts.iter_mut().rev().find(|known| known.at("/artifactId") == new.at("/artifactId")) {
        Some(known) => match known.get_mut("parts").and_then(Value::as_array_mut) {
            Some(parts) if update.at("/append") == true => parts.extend_from_slice(new.list("/parts")),
            _ => *known = new.clone(),
        },
        None => artifacts.push(new.clone()),
    }
}

/// Text runs together, since it may have come in chunks. Data and files each end their line.
pub fn describe_parts(parts: &[Value]) -> String {
    let mut text = String::new();
    for part in parts {
        if let Some(chunk) = part.at("/text").as_str() {
            text.push_str(chunk);
            continue;
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        let labels = ["/filename", "/mediaType", "/url"].map(|field| part.text(field));
        let labels: Vec<_> = labels.into_iter().filter(|label| !label.is_empty()).collect();
        text +=
            &part.get("data").map_or_else(|| format!("[file: {}]\n", labels.join(", ")), |data| format!("{data:#}\n"));
    }
    text
}
