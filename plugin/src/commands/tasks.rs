use serde_json::{Value, json};

use super::Exit;
use super::reply::Downloads;
use crate::agent::{Access, Client, State, Task, describe_parts};
use crate::http::Fields;
use crate::kubectl::Kubectl;
use crate::terminal::{self, Output, one_line, table};

const LARGEST_PAGE: usize = 100;

#[derive(clap::Args)]
pub struct ListOptions {
    #[command(flatten)]
    access: Access,
    /// Show this task, with its messages and replies.
    #[arg(conflicts_with_all = ["state", "context_id"])]
    task_id: Option<String>,
    /// Only tasks in this state.
    #[arg(long)]
    state: Option<State>,
    /// Only tasks of this conversation. An anonymous caller must give it.
    #[arg(long, value_name = "ID")]
    context_id: Option<String>,
    /// The most tasks to list, newest first. 0 lists all.
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    limit: usize,
    #[command(flatten)]
    downloads: Downloads,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct CancelOptions {
    #[command(flatten)]
    access: Access,
    /// The task to cancel.
    task_id: String,
    #[command(flatten)]
    output: Output,
}

pub async fn list(options: ListOptions, kubectl: &Kubectl) -> anyhow::Result<Exit> {
    let mut client = Client::connect(&options.access, kubectl).await?;
    if let Some(id) = &options.task_id {
        let task = client.task("GetTask", id).await?;
        options.output.print(task.json(), || describe(&task))?;
        options.downloads.save(&task)?;
        return Ok(Exit::Success);
    }
    let limit = if options.limit == 0 { usize::MAX } else { options.limit };
    let (mut tasks, mut token) = (Vec::new(), None::<String>);
    loop {
        let params = json!({
            "contextId": options.context_id,
            "status": options.state.map(State::wire_name),
            "pageSize": (limit - tasks.len()).min(LARGEST_PAGE),
            "pageToken": token,
            "historyLength": options.output.output.is_none().then_some(0),
        });
        let page = client.call("ListTasks", params).await?;
        tasks.extend(page.list("/tasks").iter().take(limit - tasks.len()).cloned());
        let next = page.text("/nextPageToken");
        if next.is_empty() || token.as_deref() == Some(next) {
            break;
        }
        if tasks.len() >= limit {
            terminal::note(&format!("Showing the newest {limit}. --limit 0 lists all."));
            break;
        }
        token = Some(next.into());
    }
    if tasks.is_empty() {
        terminal::note("No tasks found. Each caller sees only their own.");
    }
    options.output.print(&json!({"tasks": tasks}), || rows(&tasks))?;
    Ok(Exit::Success)
}

pub async fn cancel(options: CancelOptions, kubectl: &Kubectl) -> anyhow::Result<Exit> {
    let task = Client::connect(&options.access, kubectl).await?.task("CancelTask", &options.task_id).await?;
    options.output.print(task.json(), || format!("task {} {}\n", task.id(), task.state().name()))?;
    Ok(Exit::Success)
}

fn rows(tasks: &[Value]) -> String {
    let head = (!tasks.is_empty()).then(|| ["ID", "STATE", "UPDATED", "CONTEXT", "STATUS"].map(String::from));
    table(head.into_iter().chain(tasks.iter().cloned().map(Task::from).map(|task| {
        let updated = task.json().text("/status/timestamp").into();
        [task.id().into(), task.state().name(), updated, task.context_id().into(), one_line(&task.status_text(), 50)]
    })))
}

fn describe(task: &Task) -> String {
    let state = task.state().name();
    let updated = task.json().text("/status/timestamp");
    let facts = [["Task:", task.id()], ["Context:", task.context_id()], ["State:", &state], ["Updated:", updated]];
    let said = |label: &'static str, it: &Value| (label, describe_parts(it.list("/parts")));
    let history = task.json().list("/history").iter();
    let history = history.map(|it| said(if it.text("/role") == "ROLE_USER" { "Caller" } else { "Agent" }, it));
    let artifacts = task.json().list("/artifacts").iter().map(|it| said("Reply", it));
    let sections =
        history.chain(artifacts).chain([("Status", task.status_text())]).filter(|(_, text)| !text.is_empty());
    let sections = sections.map(|(label, text)| format!("\n{label}:\n  {}\n", text.trim_end().replace('\n', "\n  ")));
    table(facts.map(|row| row.map(String::from))) + &sections.collect::<String>()
}
