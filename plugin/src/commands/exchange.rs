//! One task as its caller lives it: a message, the work, any questions, and the end.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::Exit;
use super::reply::Printer;
use crate::agent::{Client, Draft, Refusal, State, Task};
use crate::http::Fields;
use crate::terminal::{self, Keyboard, Progress};

const POLL_EVERY: Duration = Duration::from_millis(500);
/// How long an agent may be away, as in a rollout, before we stop waiting for its task.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Exchange {
    pub task: Task,
    /// Absent when the task will be printed as an object.
    printer: Option<Printer>,
}

impl Exchange {
    pub fn new(prints: bool) -> Self {
        Self { task: Task::default(), printer: prints.then(Printer::default) }
    }

    /// Sends the message and follows its task. With a keyboard, it also has the task's questions answered.
    pub async fn run(
        &mut self,
        client: &mut Client,
        draft: Draft,
        keyboard: Option<&mut Keyboard>,
    ) -> anyhow::Result<()> {
        self.follow(client, Some(draft)).await?;
        let Some(keyboard) = keyboard else { return Ok(()) };
        while self.task.state().is_waiting() && !self.task.wants_payment() {
            terminal::note(self.task.status_text().trim_end());
            if !self.answer(client, keyboard).await? {
                break;
            }
        }
        Ok(())
    }

    /// False if input ended first.
    async fn answer(&mut self, client: &mut Client, keyboard: &mut Keyboard) -> anyhow::Result<bool> {
        let sign_in = self.task.state() == State::AuthRequired;
        loop {
            let prompt = if sign_in { "Press Enter once you have signed in: " } else { "answer> " };
            let Some(mut text) = keyboard.ask(prompt).await? else { return Ok(false) };
            if sign_in {
                // The sign-in itself may have let the task go on.
                self.task = client.task("GetTask", self.task.id()).await?;
                if self.task.state() != State::AuthRequired {
                    return self.follow(client, None).await.map(|()| true);
                }
                text = if text.trim().is_empty() { "I have signed in.".into() } else { text };
            } else if text.trim().is_empty() {
                continue;
            }
            let (task_id, context_id) = (Some(self.task.id().into()), Some(self.task.context_id().into()));
            match self.follow(client, Some(Draft { parts: vec![json!({"text": text})], task_id, context_id })).await {
                Err(error) if error.downcast_ref().is_some_and(Refusal::is_about_input) => terminal::complain(&error),
                followed => return followed.map(|()| true),
            }
        }
    }

    /// Returns once the task has ended or waits for its caller.
    async fn follow(&mut self, client: &mut Client, draft: Option<Draft>) -> anyhow::Result<()> {
        let mut progress = Progress::new();
        if let Some(draft) = draft {
            self.stream(client, draft, &mut progress).await?;
        }
        // The task outlives a stream that broke.
        let mut heard = Instant::now();
        while self.task.state().is_busy() {
            let id = self.task.id().to_owned();
            let poll = async {
                tokio::time::sleep(POLL_EVERY).await;
                client.task("GetTask", &id).await
            };
            match self.showing(&mut progress, poll).await {
                Ok(task) => (self.task, heard) = (task, Instant::now()),
                Err(error) if Refusal::is_lasting(&error) || heard.elapsed() > PATIENCE => return Err(error),
                Err(_) => {}
            }
        }
        progress.hide();
        // A pipe cannot take back text that the agent replaces, so it gets only what stands at the end.
        let wanted = std::io::stdout().is_terminal() || !self.task.state().is_waiting();
        self.printer.iter_mut().filter(|_| wanted).try_for_each(|printer| printer.show_all(&self.task))
    }

    async fn stream(&mut self, client: &mut Client, draft: Draft, progress: &mut Progress) -> anyhow::Result<()> {
        let mut events = self.showing(progress, client.send(draft.into_message())).await?;
        let first = self.showing(progress, events.next()).await;
        self.take(first.context("the agent's stream was empty")??, progress)?;
        ensure!(!self.task.id().is_empty() || !self.task.state().is_busy(), "the agent sent neither task nor message");
        // The first event may show the task as it was before an answer, so only a later one ends the stream.
        while let Some(Ok(event)) = self.showing(progress, events.next()).await {
            let changes_state = event.get("artifactUpdate").is_none();
            self.take(event, progress)?;
            if changes_state && !self.task.state().is_busy() {
                break;
            }
        }
        Ok(())
    }

    fn take(&mut self, event: Value, progress: &mut Progress) -> anyhow::Result<()> {
        if let Some(printer) = self.printer.as_mut().filter(|_| std::io::stdout().is_terminal()) {
            progress.hide();
            for artifact in event.list("/task/artifacts") {
                printer.show(artifact, false)?;
            }
            if let Some(update) = event.get("artifactUpdate") {
                printer.show(update.at("/artifact"), update.at("/append") == true)?;
            } else if !event.list("/statusUpdate/status/message/parts").is_empty() {
                printer.end_line()?;
            }
        }
        self.task.apply(event);
        Ok(())
    }

    /// Keeps the progress line moving while `work` runs.
    async fn showing<T>(&self, progress: &mut Progress, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            if let Ok(done) = tokio::time::timeout(Progress::PACE, &mut work).await {
                return done;
            }
            if !self.printer.as_ref().is_some_and(Printer::is_mid_line) {
                progress.show(&match (self.task.state(), self.task.status_text()) {
                    (State::Working, text) if !text.is_empty() => text,
                    (State::Working, _) => "working".into(),
                    _ => "waiting for the agent".into(),
                });
            }
        }
    }

    pub fn end_line(&mut self) -> anyhow::Result<()> {
        self.printer.iter_mut().try_for_each(Printer::end_line)
    }

    /// Explains any outcome but success.
    pub fn conclude(&self, agent: &str) -> Exit {
        let (id, state, words) = (self.task.id(), self.task.state(), self.task.status_text());
        let (exit, text) = match state {
            State::Completed => return Exit::Success,
            _ if self.task.wants_payment() => {
                let advice = format!("`kubectl a2a tasks {agent} {id} -o json` shows the offer");
                (Exit::Waiting, format!("The task needs a payment, which takes an x402 client. {advice}."))
            }
            _ if state.is_waiting() => {
                (Exit::Waiting, format!("The task waits. Answer with: kubectl a2a send {agent} --task-id {id} TEXT"))
            }
            _ => (Exit::Failure, format!("Task {id}: {}", state.name())),
        };
        terminal::note(format!("{}\n{text}", words.trim_end()).trim_start());
        exit
    }
}
