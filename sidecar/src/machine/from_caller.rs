//! Transitions on what the caller does: follow-ups, answers, sign-ins, cancels, and not answering.

use std::collections::BTreeMap;

use super::{Answer, Change, Failure, FailureCode, Job, Prompt, PromptKind, Work};
use a2a_wire::{Error, ErrorKind, Message, Part, State, text_of};

const MAX_WAITING_FOLLOW_UPS: usize = 32;

impl Change<'_> {
    pub(super) fn receive(&mut self, message: Message, headers: BTreeMap<String, String>) -> Result<(), Error> {
        let state = self.task.state();
        if state.is_terminal() {
            let remedy = "Send the message with only its contextId to start a new task";
            return Err(Error::unsupported(format!(
                "The task is {} and takes no messages. {remedy}",
                state.short_name()
            )));
        }
        if self.task.size + message.weight() > self.rules.max_task_bytes {
            return Err(Error::invalid("message.parts", "would take the task past its size limit; start a new task"));
        }
        self.check_covered()?;
        match state {
            State::Submitted => {
                return Err(Error::unsupported("The task has not started yet. Wait until it is working"));
            }
            State::InputRequired | State::AuthRequired => self.answer(message)?,
            _ => self.follow_up(message)?,
        }
        self.task.headers = headers;
        Ok(())
    }

    fn follow_up(&mut self, message: Message) -> Result<(), Error> {
        if self.task.inbox.len() >= MAX_WAITING_FOLLOW_UPS {
            let text = format!("{MAX_WAITING_FOLLOW_UPS} follow-ups already wait for this task. Let it catch up");
            return Err(Error::unsupported(text));
        }
        self.task.inbox.push(self.task.version);
        self.record(message);
        Ok(())
    }

    fn answer(&mut self, mut message: Message) -> Result<(), Error> {
        let version = self.task.version;
        let open =
            self.task.pause.iter_mut().flat_map(|pause| &mut pause.prompts).filter(|prompt| prompt.answer.is_none());
        // A question outranks a sign-in.
        let prompt = open.min_by_key(|prompt| prompt.is_sign_in());
        let prompt = prompt.ok_or_else(|| Error::unsupported("The task has no open question"))?;
        prompt.answer = Some(if matches!(prompt.kind, PromptKind::SignIn | PromptKind::Relay) {
            Answer::Message
        } else {
            if message.parts.iter().any(|part| part.as_text().is_none()) {
                return Err(Error::invalid("message.parts", "an answer takes text parts only"));
            }
            let text = text_of(&message.parts);
            let answer = prompt.read_answer(&text)?;
            message.parts = vec![Part::text(text)];
            answer
        });
        prompt.answered_in = Some(version);
        self.record(message);
        self.ask_or_resume(None);
        Ok(())
    }

    pub(super) fn signed_in(&mut self) {
        if self.task.state().is_at_rest() && !self.task.state().is_terminal() {
            if self.answer_sign_ins() {
                self.touched = true;
                self.ask_or_resume(None);
            }
        } else if matches!(self.task.work, Work::Running(_)) && self.task.job != Job::Release {
            self.task.signed_in_early = true;
            self.touched = true;
        }
    }

    /// Answers every open sign-in, and says whether there was one.
    pub(super) fn answer_sign_ins(&mut self) -> bool {
        let prompts = self.task.pause.iter_mut().flat_map(|pause| &mut pause.prompts);
        let open = prompts.filter(|prompt| prompt.is_sign_in() && prompt.answer.is_none());
        open.map(|prompt| prompt.answer = Some(Answer::SignedIn)).count() > 0
    }

    /// Shows the open prompts. The agent gets the answers only once it can have them all.
    pub(super) fn ask_or_resume(&mut self, own_words: Option<Message>) {
        let open = self.task.pause.iter().flat_map(|pause| pause.open());
        let (sign_ins, questions): (Vec<&Prompt>, Vec<&Prompt>) = open.partition(|prompt| prompt.is_sign_in());
        let (state, shown) = match (questions.is_empty(), sign_ins.is_empty()) {
            (false, _) => (State::InputRequired, questions),
            (true, false) => (State::AuthRequired, sign_ins),
            (true, true) => {
                self.set_status(State::Working, None);
                return self.make_ready(Job::Resume);
            }
        };
        let texts: Vec<_> = shown.into_iter().map(Prompt::render).filter(|text| !text.is_empty()).collect();
        let rendered = (!texts.is_empty()).then(|| Message::from_agent(texts.join("\n\n")));
        self.set_status(state, own_words.or(rendered));
    }

    pub(super) fn cancel(&mut self) -> Result<(), Error> {
        let state = self.task.state();
        if state.is_terminal() {
            return Err(Error::new(
                ErrorKind::TaskNotCancelable,
                format!("The task is already {}", state.short_name()),
            ));
        }
        self.check_cancelable()?;
        self.stop(State::Canceled, None);
        Ok(())
    }

    pub(super) fn tick(&mut self) {
        if self.task.payment.as_ref().is_some_and(|payment| payment.due.is_some()) {
            return self.payment_tick();
        }
        if self.task.pause.as_ref().is_some_and(|pause| pause.expires > self.now) {
            return self.make_ready(Job::Reattach);
        }
        let failure = Failure::new(FailureCode::InputTimeout, "no answer came within spec.agent.inputTimeout");
        let message = self.failure_message(failure);
        self.stop(State::Failed, message);
    }
}
