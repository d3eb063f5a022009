//! One task from its caller's side: a message, the work, any questions, and the end.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use a2a_wire::client::Event;
use a2a_wire::{Message, Part, State};
use anyhow::{Context, ensure};
use futures_util::StreamExt;

use super::Exit;
use super::pay::{self, Payer};
use super::reply::Printer;
use crate::agent::{Client, Received, Refusal, Task, user_message};
use crate::terminal::{self, Keyboard, Progress};

const POLL_EVERY: Duration = Duration::from_millis(500);
/// How long an agent may be away, as in a rollout, before we stop waiting for its task.
const LONGEST_OUTAGE: Duration = Duration::from_secs(90);

pub struct Exchange {
    pub task: Task,
    /// Absent when the task will be printed as an object.
    printer: Option<Printer>,
}

impl Exchange {
    pub fn new(prints: bool) -> Self {
        Self { task: Task::default(), printer: prints.then(Printer::default) }
    }

    /// Sends the message and follows its task. With a payer it is paid for, and with a keyboard its questions are answered.
    pub async fn run(
        &mut self,
        client: &mut Client,
        message: Message,
        payer: Option<&Payer>,
        keyboard: Option<&mut Keyboard>,
    ) -> anyhow::Result<()> {
        self.follow(client, Some(message)).await?;
        if let Some((payer, offer)) = payer.zip(self.task.offer()) {
            let payment = payer.accept(&offer, &self.task, client).await?;
            let followed = self.follow(client, Some(payment)).await;
            followed.with_context(|| pay::may_have_paid(self.task.id()))?;
            pay::check_paid(&self.task, client).await?;
        }
        let Some(keyboard) = keyboard else { return Ok(()) };
        while self.task.is_paused() && !self.task.wants_payment() {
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
                self.task = client.get_task(self.task.id()).await?;
                if self.task.state() != State::AuthRequired {
                    return self.follow(client, None).await.map(|()| true);
                }
                text = if text.trim().is_empty() { "I have signed in.".into() } else { text };
            } else if text.trim().is_empty() {
                continue;
            }
            let answer = user_message(vec![Part::text(text)], Some(self.task.context_id()), Some(self.task.id()));
            match self.follow(client, Some(answer)).await {
                Err(error) if error.downcast_ref().is_some_and(Refusal::is_about_input) => terminal::complain(&error),
                followed => return followed.map(|()| true),
            }
        }
    }

    /// Returns once the task has ended or waits for its caller.
    async fn follow(&mut self, client: &mut Client, message: Option<Message>) -> anyhow::Result<()> {
        let mut progress = Progress::new();
        if let Some(message) = message {
            self.stream(client, message, &mut progress).await?;
        }
        // The task outlives a stream that broke.
        let mut heard = Instant::now();
        while self.task.is_busy() {
            let id = self.task.id().to_owned();
            let poll = async {
                tokio::time::sleep(POLL_EVERY).await;
                client.get_task(&id).await
            };
            match self.showing(&mut progress, poll).await {
                Ok(task) => (self.task, heard) = (task, Instant::now()),
                Err(error) if Refusal::is_lasting(&error) || heard.elapsed() > LONGEST_OUTAGE => return Err(error),
                Err(_) => {}
            }
        }
        progress.hide();
        // A pipe cannot take back text that the agent replaces, so it gets only what stands at the end.
        let wanted = std::io::stdout().is_terminal() || !self.task.is_paused();
        self.printer.iter_mut().filter(|_| wanted).try_for_each(|printer| printer.show_all(&self.task))
    }

    async fn stream(&mut self, client: &mut Client, message: Message, progress: &mut Progress) -> anyhow::Result<()> {
        let mut events = self.showing(progress, client.send(message)).await?;
        let first = self.showing(progress, events.next()).await;
        self.take(first.context("the agent's stream was empty")??, progress)?;
        ensure!(!self.task.id().is_empty() || !self.task.is_busy(), "the agent sent neither task nor message");
        // The first event may show the task as it was before an answer, so only a later one ends the stream.
        while let Some(Ok(received)) = self.showing(progress, events.next()).await {
            let changes_state = !matches!(received.event, Event::Artifact(..));
            self.take(received, progress)?;
            if changes_state && !self.task.is_busy() {
                break;
            }
        }
        Ok(())
    }

    fn take(&mut self, received: Received, progress: &mut Progress) -> anyhow::Result<()> {
        if let Some(printer) = self.printer.as_mut().filter(|_| std::io::stdout().is_terminal()) {
            progress.hide();
            match &received.event {
                Event::Task(task) => {
                    task.artifacts.iter().try_for_each(|each| printer.show(&each.artifact_id, &each.parts, false))?;
                }
                Event::Artifact(_, update) => {
                    printer.show(&update.artifact.artifact_id, &update.artifact.parts, update.append)?;
                }
                Event::Status(update) if update.status.message.is_some() => printer.end_line()?,
                Event::Status(_) | Event::Message(_) => {}
            }
        }
        self.task.apply(received);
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
                let advice = "To pay, send the message again with --max-price, and --wallet or --wallet-secret";
                (Exit::Waiting, format!("Task {id} needs a payment. {advice}."))
            }
            _ if self.task.is_paused() => {
                (Exit::Waiting, format!("The task waits. Answer with: kubectl a2a send {agent} --task-id {id} TEXT"))
            }
            _ => (Exit::Failure, format!("Task {id}: {}", state.short_name())),
        };
        terminal::note(format!("{}\n{text}", words.trim_end()).trim_start());
        exit
    }
}
