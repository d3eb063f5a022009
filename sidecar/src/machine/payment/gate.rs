//! Transitions of a payment: offered, verified, settling, and paid or not.

use super::{Attempt, Authorization, Code, LedgerStatus, Offer, Payment, Reply, Settlement, Stage, Withheld};
use crate::machine::task::Pause;
use crate::machine::{Change, Failure, Job, Outcome, Task, Work};
use a2a_wire::{Artifact, ArtifactUpdate, Content, Error, ErrorKind, Message, Part, State};

/// Each is stored and sent to the facilitator, and costs its sender nothing.
const MAX_FAILED_ATTEMPTS: usize = 10;
/// How long before an authorization expires `after-work` stops waiting for the result.
const EXPIRY_MARGIN_MS: i64 = 30_000;
/// A try that has not been heard of for this long died with its replica.
const TRY_PATIENCE_MS: i64 = 6_000;
/// What a task takes beyond its messages, and the most that a webhook can.
const ROW_BYTES: u64 = 4096;
const WEBHOOK_BYTES: u64 = 16 * 1024;
const RETRY_PAUSE_MS: std::ops::RangeInclusive<i64> = 1_000..=60_000;

impl Task {
    pub fn stage(&self) -> Option<Stage> {
        self.payment.as_ref().map(|payment| payment.stage)
    }

    /// Whether the agent's output must be kept from the caller.
    pub fn withholds(&self) -> bool {
        matches!(self.stage(), Some(Stage::Authorized | Stage::Settling))
    }

    /// The agent worked and was not paid. It may remember that work, so its context takes no more tasks.
    pub fn closes_context(&self) -> bool {
        self.stage() == Some(Stage::Unpaid) && self.home.is_some()
    }

    /// The bytes that the task takes up with nobody paying for them.
    pub fn unpaid_bytes(&self) -> Option<u64> {
        let rejected = self.follow_ups_left.is_some() && self.state() == State::Rejected && self.home.is_none();
        let unpaid = rejected || matches!(self.stage(), Some(Stage::Offered | Stage::Declined | Stage::Unpaid));
        unpaid.then_some(self.size + ROW_BYTES + WEBHOOK_BYTES * self.webhooks.len() as u64)
    }
}

impl Change<'_> {
    fn payment(&mut self) -> Option<&mut Payment> {
        self.task.payment.as_deref_mut()
    }

    /// Moves to `stage`, with a tick due after this many milliseconds.
    fn enter(&mut self, stage: Stage, due_in: Option<i64>) {
        let due = due_in.map(|millis| self.now.plus(millis));
        if let Some(payment) = self.payment() {
            (payment.stage, payment.due) = (stage, due);
        }
        self.touched = true;
    }

    pub(in crate::machine) fn make_offer(&mut self, offer: Offer) {
        if let Some(cart) = offer.cart.clone() {
            let parts = vec![Part::new(Content::Data(cart)).typed("application/json")];
            let cart = Artifact {
                artifact_id: "cart-mandate".into(),
                name: Some("AP2 CartMandate".into()),
                parts,
                ..Artifact::default()
            };
            self.add_artifact(ArtifactUpdate::whole(cart));
        }
        let due = Some(self.now.plus(offer.valid_for_ms));
        let withheld = Withheld::default();
        self.task.payment = Some(Box::new(Payment {
            offer,
            stage: Stage::Offered,
            due,
            attempt: None,
            receipts: Vec::new(),
            error: None,
            withheld,
            delivered: false,
        }));
        // It starts in a later commit, which does not know where its context is at home.
        self.task.queued |= self.task.ordinal > 0;
        self.set_status(State::InputRequired, None);
    }

    pub(in crate::machine) fn pay(&mut self, message: Message, reply: Reply) -> Result<(), Error> {
        if self.task.stage() != Some(Stage::Offered) {
            return Err(Error::unsupported("This task is not waiting for a payment. Read it with GetTask"));
        }
        self.record(message);
        match reply {
            Reply::Declined => {
                self.enter(Stage::Declined, None);
                self.end(State::Failed, None);
            }
            Reply::Refused(code) => self.offer_again(code),
            Reply::Verified(authorization) => self.authorize(*authorization),
        }
        Ok(())
    }

    fn offer_again(&mut self, code: Code) {
        let Some(payment) = self.payment() else { return };
        payment.fail(code);
        let (exhausted, valid_for) = (payment.receipts.len() >= MAX_FAILED_ATTEMPTS, payment.offer.valid_for_ms);
        if exhausted {
            self.enter(Stage::Unpaid, None);
            self.end(State::Failed, None);
        } else {
            self.enter(Stage::Offered, Some(valid_for));
            self.set_status(State::InputRequired, None);
        }
    }

    fn authorize(&mut self, authorization: Authorization) {
        let (claimed, time_left) = (self.now, authorization.valid_before.0 - self.now.0);
        let Some(payment) = self.payment() else { return };
        payment.error = None;
        payment.attempt = Some(Attempt { authorization, claimed, tries: 0, transaction: None });
        let settle_first = payment.offer.settle_first || time_left <= EXPIRY_MARGIN_MS;
        self.enter(Stage::Submitted, None);
        self.set_status(State::Working, None);
        self.enter(Stage::Authorized, Some(time_left - EXPIRY_MARGIN_MS));
        self.set_status(State::Working, None);
        self.book(LedgerStatus::Authorized, true);
        if settle_first { self.try_settling() } else { self.make_ready(Job::Deliver) }
    }

    /// The try is counted in the stored task before the facilitator hears of it.
    fn try_settling(&mut self) {
        let Some(attempt) = self.payment().and_then(|payment| payment.attempt.as_mut()) else { return };
        attempt.tries += 1;
        let status = if attempt.tries == 1 { LedgerStatus::Settling } else { LedgerStatus::Unknown };
        self.enter(Stage::Settling, Some(TRY_PATIENCE_MS));
        self.book(status, false);
        self.settle = true;
    }

    pub(in crate::machine) fn payment_tick(&mut self) {
        if self.task.withholds() {
            return self.try_settling();
        }
        self.payment().into_iter().for_each(|payment| payment.error = Some(Code::ExpiredPayment));
        self.enter(Stage::Unpaid, None);
        self.end(
            State::Failed,
            Some(Message::from_agent("The offer expired before it was paid. Send the request again.")),
        );
    }

    pub(in crate::machine) fn settled(&mut self, claim: &str, number: u32, settlement: Settlement) {
        let now = self.now;
        let attempt = self
            .payment()
            .filter(|payment| payment.stage == Stage::Settling)
            .and_then(|payment| payment.attempt.as_mut());
        let Some(attempt) = attempt.filter(|attempt| attempt.authorization.claim() == claim) else { return };
        match settlement {
            Settlement::Paid { transaction } => {
                attempt.transaction = Some(transaction);
                self.paid();
            }
            // A later try may have moved the money since.
            _ if number != attempt.tries => {}
            Settlement::Unpaid(code) => self.unpaid(code),
            Settlement::InProgress => self.enter(Stage::Settling, Some(TRY_PATIENCE_MS)),
            Settlement::Unknown { transaction } => {
                attempt.transaction = transaction.or(attempt.transaction.take());
                let pause = ((now.0 - attempt.claimed.0) / 20).clamp(*RETRY_PAUSE_MS.start(), *RETRY_PAUSE_MS.end());
                self.enter(Stage::Settling, Some(pause));
                self.book(LedgerStatus::Unknown, false);
            }
        }
    }

    fn paid(&mut self) {
        let Some(payment) = self.payment() else { return };
        payment.receipts.push(payment.receipt(None));
        let Withheld { artifacts, outcome } = std::mem::take(&mut payment.withheld);
        self.enter(Stage::Paid, None);
        self.book(LedgerStatus::Paid, false);
        self.set_status(State::Working, None);
        artifacts.into_iter().for_each(|update| self.add_artifact(update));
        match outcome {
            Some(outcome) => self.finished(outcome),
            None if self.task.work == Work::Idle => self.make_ready(Job::Deliver),
            None => {}
        }
    }

    fn unpaid(&mut self, code: Code) {
        self.payment().into_iter().for_each(|payment| payment.error = Some(code));
        self.book(LedgerStatus::Unpaid, false);
        if self.task.home.is_none() {
            self.task.work = Work::Idle;
            return self.offer_again(code);
        }
        let Some(payment) = self.payment() else { return };
        payment.fail(code);
        match std::mem::take(&mut payment.withheld).outcome {
            Some(Outcome::Paused { prompts, .. }) => {
                self.task.pause = Some(Pause { prompts, expires: self.now, recheck: None })
            }
            Some(_) => self.task.handle = None,
            None => {}
        }
        self.enter(Stage::Unpaid, None);
        self.stop(State::Failed, None);
    }

    pub(in crate::machine) fn withhold_artifact(&mut self, update: ArtifactUpdate) {
        self.payment().into_iter().for_each(|payment| payment.withheld.artifacts.push(update.clone()));
        self.touched = true;
    }

    /// Keeps a run's outcome until the payment has settled.
    pub(in crate::machine) fn withhold(&mut self, outcome: Outcome) {
        if self.task.stage() == Some(Stage::Authorized) {
            // Nothing is charged for no result, and nothing that the agent said is shown.
            match outcome {
                Outcome::Failed(failure) => {
                    let text = Failure::plain_text(&self.task.id);
                    self.failure = Some(failure);
                    return self.end(State::Failed, Some(Message::from_agent(text)));
                }
                Outcome::Canceled => return self.end(State::Canceled, None),
                Outcome::Rejected(_) => return self.end(State::Rejected, None),
                _ => self.try_settling(),
            }
        }
        self.payment().into_iter().for_each(|payment| payment.withheld.outcome = Some(outcome.clone()));
        self.task.work = Work::Idle;
        self.touched = true;
    }

    /// Refuses a message that the payment does not cover. Answers to the agent's own prompts always are.
    pub(in crate::machine) fn check_covered(&mut self) -> Result<(), Error> {
        if self.task.stage() == Some(Stage::Offered) {
            let remedy =
                "this task waits for a payment; set x402.payment.status to payment-submitted or payment-rejected";
            return Err(Error::invalid("message.metadata", remedy));
        }
        if self.task.stage() == Some(Stage::Settling) {
            return Err(Error::unsupported("The payment is being settled. Wait for the task's next status"));
        }
        if let Some(left) = self.task.follow_ups_left.as_mut().filter(|_| self.task.status.state == State::Working) {
            let spent = || {
                Error::unsupported("This task's price covers no more follow-ups. Start a new task when it has finished")
            };
            *left = left.checked_sub(1).ok_or_else(spent)?;
        }
        Ok(())
    }

    pub(in crate::machine) fn check_cancelable(&self) -> Result<(), Error> {
        if self.task.stage() == Some(Stage::Settling) {
            return Err(Error::new(
                ErrorKind::TaskNotCancelable,
                "The payment is being settled. Cancel once its outcome is known",
            ));
        }
        Ok(())
    }

    /// Squares the books of a task that is about to end in `state`.
    pub(in crate::machine) fn close_payment(&mut self, state: State) {
        let left = state == State::Canceled || self.task.state().is_at_rest() && self.task.work == Work::Idle;
        let took_output_and_left = left && self.task.payment.as_ref().is_some_and(|payment| payment.delivered);
        match self.task.stage() {
            Some(Stage::Offered) => self.enter(Stage::Declined, None),
            Some(Stage::Authorized) => {
                self.book(LedgerStatus::Unpaid, false);
                self.payment().into_iter().for_each(Payment::forgo);
                self.enter(Stage::Unpaid, None);
            }
            Some(Stage::Paid) if state != State::Completed && self.task.round == 0 && !took_output_and_left => {
                self.book(LedgerStatus::RefundDue, false)
            }
            _ => {}
        }
    }
}
