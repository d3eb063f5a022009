//! Feeds the machine's payment gate: prices a new task, judges a payment, and settles it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{Sending, Tasks};
use crate::caller::Caller;
use crate::clock;
use crate::machine::payment::{Code, LedgerStatus, Payment, Reply, Settlement, Stage};
use crate::machine::{Change, Input, Opening, Task};
use crate::payments::{EXTENSION_URIS, Payments, Submission};
use crate::telemetry::metrics;
use a2a_wire::{Error, ErrorKind};

/// Well within the time after which the machine takes a try for dead.
const STILL_TRYING_EVERY: Duration = Duration::from_secs(2);

fn check_activated(sending: &Sending) -> Result<(), Error> {
    let named = sending.headers.get("a2a-extensions").into_iter().flat_map(|list| list.split(','));
    if named.map(str::trim).any(|uri| EXTENSION_URIS.contains(&uri)) {
        return Ok(());
    }
    let [uri, _] = EXTENSION_URIS;
    Err(Error::new(
        ErrorKind::ExtensionRequired,
        format!("This agent is paid with x402. Send the header A2A-Extensions: {uri}"),
    ))
}

impl Tasks {
    /// Adds to a new task what it costs.
    pub(super) async fn price(
        &self,
        payments: &Payments,
        opening: &mut Opening,
        sending: &Sending,
    ) -> Result<(), Error> {
        if payments.is_free_for(&sending.caller) {
            return Ok(());
        }
        // A request that was quoted as free must not bring in others that were not quoted at all.
        opening.follow_ups = Some(payments.settings.max_follow_ups);
        let offer = async {
            let Some(path) = &payments.settings.quote_path else { return payments.offer(&opening.id, None) };
            let Opening { id, context_id, caller, headers, .. } = opening.clone();
            let quote = self
                .agent
                .quote(path, &Task { id, context_id, caller, headers, ..Task::default() }, &sending.message)
                .await?;
            payments.offer(&opening.id, Some(&quote))
        };
        opening.offer = offer.await.map_err(|error| {
            tracing::error!(error = format!("{error:#}"), "the agent gave no usable quote");
            Error::unavailable("The agent could not price this request. Retry later")
        })?;
        if opening.offer.is_none() {
            return Ok(());
        }
        check_activated(sending)?;
        self.check_unpaid_room(&sending.caller, sending.message.weight()).await
    }

    /// Refuses to store `bytes` more that nobody has paid for, once there are too many.
    pub(super) async fn check_unpaid_room(&self, caller: &Caller, bytes: u64) -> Result<(), Error> {
        let Some(limit) = self.payments.as_ref().map(|payments| payments.settings.max_unpaid_bytes) else {
            return Ok(());
        };
        let (all, own) = self.store.unpaid_bytes(&caller.owner).await?;
        if bytes > limit {
            return Err(Error::invalid(
                "message.parts",
                format!("may be at most {limit} bytes before it is paid for; send files by URL"),
            ));
        }
        // One known caller must not use up everyone's room.
        if all + bytes > limit || !caller.is_anonymous() && own > limit / 4 {
            return Err(Error::new(
                ErrorKind::TooMany,
                "Too many tasks are unpaid (spec.payments.maxUnpaidBytes). Pay for one, or retry later",
            ));
        }
        Ok(())
    }

    /// Turns a caller's reply to an offer into the machine's input.
    pub(super) async fn judge_reply(&self, task: &Task, sending: &Sending) -> Result<Input, Error> {
        let mut message = sending.message.clone();
        let reply = self.judge(task, sending).await?;
        match reply {
            Reply::Verified(_) => {}
            Reply::Refused(_) => self.check_unpaid_room(&sending.caller, message.weight()).await?,
            // Declining must work even when there is no room.
            Reply::Declined => message.leave_out_content(),
        }
        Ok(Input::Pay(message, reply))
    }

    async fn judge(&self, task: &Task, sending: &Sending) -> Result<Reply, Error> {
        // The machine refuses a reply to a task that is not waiting for one.
        let Some(payment) = task.payment.as_ref().filter(|payment| payment.stage == Stage::Offered) else {
            return Ok(Reply::Declined);
        };
        let payments = self
            .payments
            .as_ref()
            .ok_or_else(|| Error::unsupported("This agent no longer charges. Cancel this task, and start a new one"))?;
        check_activated(sending)?;
        let candidates = match payments.read_reply(&sending.message, &task.id, &payment.offer, clock::now())? {
            Submission::Declined => return Ok(Reply::Declined),
            Submission::Misfits(code) => return Ok(Reply::Refused(code)),
            Submission::Fits(candidates) => candidates,
        };
        let mut refusal = None;
        for authorization in candidates {
            let verified = match self.store.is_claimed(&authorization.claim()).await? {
                true => Err(Code::DuplicateNonce),
                false => payments.verify(&authorization, payment.offer.x402_version).await,
            };
            match verified {
                Ok(()) => return Ok(Reply::Verified(Box::new(authorization))),
                // A signature fits one token only, so any other refusal says more.
                Err(code) => refusal = refusal.filter(|_| code == Code::InvalidSignature).or(Some(code)),
            }
        }
        Ok(refusal.map_or(Reply::Declined, Reply::Refused))
    }

    pub(super) fn spawn_settlement(self: &Arc<Self>, task: Task) {
        let settlement: BoxFuture<'static, ()> = Box::pin(Arc::clone(self).settle(task));
        self.settlements.spawn(settlement);
    }

    /// Makes the try that the task's last commit counted.
    async fn settle(self: Arc<Self>, task: Task) {
        let Some(Payment { attempt: Some(attempt), offer, .. }) = task.payment.as_deref() else { return };
        let (claim, number) = (attempt.authorization.claim(), attempt.tries);
        let input = |settlement| [Input::Settled { claim: claim.clone(), number, settlement }];
        let done = CancellationToken::new();
        let try_once = async {
            let _done = done.drop_guard_ref();
            let Some(payments) = &self.payments else {
                tracing::error!(task_id = task.id, "a settlement is in doubt, and needs spec.payments to be resolved");
                return Settlement::Unknown { transaction: None };
            };
            payments.settle(attempt, offer.x402_version, &task.id).await
        };
        let keep_alive = async {
            while done.run_until_cancelled(tokio::time::sleep(STILL_TRYING_EVERY)).await.is_some() {
                let _ = self.update(task.clone(), &input(Settlement::InProgress)).await;
            }
        };
        let (settlement, ()) = tokio::join!(try_once, keep_alive);
        let _ = self.update_patiently(&task, &input(settlement)).await;
    }

    pub(super) async fn mind_payments_for_ever(&self) {
        let Some(payments) = &self.payments else { return };
        let keep_unpaid = &payments.settings.offer_timeout;
        let count = async {
            loop {
                if let Ok((unknown, refunds_due)) = self.store.open_payments().await {
                    metrics::get().payments_unknown.set(unknown);
                    metrics::get().refunds_due.set(refunds_due);
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let expire = async {
            loop {
                tokio::time::sleep((keep_unpaid.get() / 4).clamp(Duration::from_millis(100), Duration::from_secs(60)))
                    .await;
                if let Err(error) = self.store.expire_unpaid(clock::now().plus(-keep_unpaid.millis())).await {
                    tracing::warn!(error = %error, "unpaid tasks could not be deleted");
                }
            }
        };
        tokio::join!(payments.watch(), count, expire);
    }
}

/// Counts and logs what a stored change did to its payment.
pub(super) fn record_payment(change: &Change<'_>) {
    let metrics = metrics::get();
    let Some(payment) = &change.task.payment else { return };
    let attempt_ended = payment.receipts.len() > change.receipts_before;
    match change.booking.as_ref().map(|booking| &booking.entry) {
        Some(entry) if attempt_ended && payment.stage == Stage::Paid => {
            metrics.payments.with_label_values(&["paid"]).inc();
            metrics
                .revenue
                .with_label_values(&[&entry.network, &entry.symbol])
                .inc_by(entry.price.parse().unwrap_or(0.0));
            tracing::info!(
                task_id = entry.task_id,
                price = entry.price,
                symbol = entry.symbol,
                transaction = entry.transaction,
                "a payment was settled"
            );
        }
        _ if attempt_ended => metrics.payments.with_label_values(&["failed"]).inc(),
        Some(entry)
            if entry.status == LedgerStatus::Unknown
                && change.settle
                && payment.attempt.as_ref().is_some_and(|attempt| attempt.tries == 2) =>
        {
            metrics.payments.with_label_values(&["unknown"]).inc();
        }
        _ => {}
    }
    if change.booking.as_ref().is_some_and(|booking| booking.entry.status == LedgerStatus::RefundDue) {
        tracing::warn!(task_id = change.task.id, "a paid task gave no result; a refund is due");
    }
}
