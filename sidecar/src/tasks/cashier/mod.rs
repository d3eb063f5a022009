//! Feeds the machine's payment gate: prices a new task, judges a payment, and settles it.

mod quote;
mod settle;

use std::sync::Arc;
use std::time::Duration;

use a2a_wire::{Error, ErrorKind};

use super::commit::Committer;
use crate::caller::Caller;
use crate::clock;
use crate::machine::payment::{Code, Price, Reply, Stage};
use crate::machine::{Incoming, Input, Task};
use crate::payments::{EXTENSION_URIS, Payments, Submission};
use crate::telemetry::metrics;
use crate::turn::Agent;

pub struct Cashier {
    committer: Arc<Committer>,
    agent: Arc<Agent>,
    /// `None` for a free agent, whose store can still hold tasks from when it charged.
    payments: Option<Arc<Payments>>,
}

fn check_activated(incoming: &Incoming) -> Result<(), Error> {
    let named = incoming.headers.get("a2a-extensions").into_iter().flat_map(|list| list.split(','));
    if named.map(str::trim).any(|uri| EXTENSION_URIS.contains(&uri)) {
        return Ok(());
    }
    let [uri, _] = EXTENSION_URIS;
    Err(Error::new(
        ErrorKind::ExtensionRequired,
        format!("This agent is paid with x402. Send the header A2A-Extensions: {uri}"),
    ))
}

impl Cashier {
    pub fn new(committer: Arc<Committer>, agent: Arc<Agent>, payments: Option<Arc<Payments>>) -> Arc<Self> {
        Arc::new(Self { committer, agent, payments })
    }

    /// What a task that is not stored yet costs.
    pub async fn price(&self, task: &Task, incoming: &Incoming) -> Result<Price, Error> {
        let Some(payments) = self.payments.as_ref().filter(|payments| !payments.is_free_for(&task.caller)) else {
            return Ok(Price::default());
        };
        let offer = async {
            let Some(path) = &payments.settings.quote_path else { return payments.offer(&task.id, None) };
            payments.offer(&task.id, Some(&quote::ask(&self.agent, path, task, &incoming.message).await?))
        };
        let offer = Box::pin(offer).await.map_err(|error| {
            tracing::error!(error = format!("{error:#}"), "the agent gave no usable quote");
            Error::unavailable("The agent could not price this request. Retry later")
        })?;
        if offer.is_some() {
            check_activated(incoming)?;
            Box::pin(self.check_unpaid_room(&task.caller, incoming.weight())).await?;
        }
        // A request that was quoted as free must not bring in others that were not quoted at all.
        Ok(Price { offer, follow_ups: Some(payments.settings.max_follow_ups) })
    }

    /// Refuses to store `bytes` more that nobody has paid for, once there are too many.
    pub async fn check_unpaid_room(&self, caller: &Caller, bytes: u64) -> Result<(), Error> {
        let Some(limit) = self.payments.as_ref().map(|payments| payments.settings.max_unpaid_bytes) else {
            return Ok(());
        };
        let (all, own) = self.committer.store.unpaid_bytes(&caller.owner).await?;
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
    pub async fn judge_reply(&self, task: &Task, incoming: &Incoming) -> Result<Input, Error> {
        let mut message = incoming.message.clone();
        let reply = self.judge(task, incoming).await?;
        match reply {
            Reply::Verified(_) => {}
            Reply::Refused(_) => self.check_unpaid_room(&task.caller, message.weight()).await?,
            // Declining must work even when there is no room.
            Reply::Declined => message.leave_out_content(),
        }
        Ok(Input::Pay(message, reply))
    }

    async fn judge(&self, task: &Task, incoming: &Incoming) -> Result<Reply, Error> {
        // The machine refuses a reply to a task that is not waiting for one.
        let Some(payment) = task.payment.as_ref().filter(|payment| payment.stage == Stage::Offered) else {
            return Ok(Reply::Declined);
        };
        let payments = self
            .payments
            .as_ref()
            .ok_or_else(|| Error::unsupported("This agent no longer charges. Cancel this task, and start a new one"))?;
        check_activated(incoming)?;
        let candidates = match payments.read_reply(&incoming.message, &task.id, &payment.offer, clock::now())? {
            Submission::Declined => return Ok(Reply::Declined),
            Submission::Mismatch(code) => return Ok(Reply::Refused(code)),
            Submission::Fits(candidates) => candidates,
        };
        let mut refusal = None;
        for authorization in candidates {
            let verified = match self.committer.store.is_claimed(&authorization.claim()).await? {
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

    /// Checks the facilitator, keeps the gauges of open payments, and deletes the tasks that ended unpaid.
    pub async fn run(&self) {
        let Some(payments) = &self.payments else { return };
        let keep_unpaid = &payments.settings.offer_timeout;
        let count = async {
            loop {
                if let Ok((unknown, refunds_due)) = self.committer.store.open_payments().await {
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
                if let Err(error) = self.committer.store.expire_unpaid(clock::now().plus(-keep_unpaid.millis())).await {
                    tracing::warn!(error = %error, "unpaid tasks could not be deleted");
                }
            }
        };
        tokio::join!(payments.watch(), count, expire);
    }
}
