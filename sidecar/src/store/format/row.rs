//! A task as the JSON in its row. Format 1 has the task's prompts and withheld output in there too.

use std::collections::BTreeMap;
use std::sync::Arc;

use a2a_wire::{ArtifactUpdate, Json};
use serde::{Deserialize, Serialize};

use crate::machine::{Hidden, HiddenIn, Outcome, Prompt, Task};

/// The members that only format 1 has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Format1 {
    pause: Option<Prompts>,
    payment: Option<Payment>,
}

#[derive(Deserialize)]
struct Prompts {
    #[serde(default)]
    prompts: Vec<Prompt>,
}

#[derive(Deserialize)]
struct Payment {
    #[serde(default)]
    withheld: Withheld,
}

#[derive(Default, Serialize, Deserialize)]
struct Withheld {
    artifacts: Vec<ArtifactUpdate>,
    outcome: Option<Outcome>,
}

/// Reads either format.
pub fn read(body: &str) -> serde_json::Result<Task> {
    let (mut hides_in_row, mut has_unknown_fields) = (false, false);
    let mut task: Task = serde_ignored::deserialize(&mut serde_json::Deserializer::from_str(body), |path| match path
        .to_string()
        .as_str()
    {
        "pause.?.prompts" | "payment.?.withheld" => hides_in_row = true,
        "queued" => {}
        _ => has_unknown_fields = true,
    })?;
    task.has_unknown_fields = has_unknown_fields;
    if hides_in_row {
        let Format1 { pause, payment } = serde_json::from_str(body)?;
        let Withheld { artifacts, outcome } = payment.map(|payment| payment.withheld).unwrap_or_default();
        let hidden = Hidden {
            prompts: pause.map(|pause| pause.prompts).unwrap_or_default(),
            artifacts,
            outcome,
            metadata: None,
        };
        if hidden != Hidden::default() {
            task.hidden = HiddenIn::Task(Arc::new(hidden));
        }
    }
    Ok(task)
}

/// For an agent that still has replicas of format 1.
pub fn in_format_1(task: &Task) -> Json {
    let Hidden { prompts, artifacts, outcome, .. } =
        if let HiddenIn::Task(hidden) = &task.hidden { Hidden::clone(hidden) } else { Hidden::default() };
    let mut row = Json::of(task);
    if let Some(pause) = &task.pause {
        row = with(&row, "pause", with(&Json::of(pause), "prompts", Json::of(&prompts)));
    }
    if let Some(payment) = &task.payment {
        row = with(&row, "payment", with(&Json::of(payment), "withheld", Json::of(&Withheld { artifacts, outcome })));
    }
    // Without it, those replicas would start the task with no look at the rest of its context.
    with(&row, "queued", Json::of(&(task.ordinal > 0 && task.home.is_none())))
}

fn with(object: &Json, key: &str, value: Json) -> Json {
    let mut members: BTreeMap<&str, Json> = object.parse().unwrap_or_default();
    members.insert(key, value);
    Json::of(&members)
}
