//! Feeds the machine's payment gate: prices a new task, judges a payment, and settles it.

mod admit;
mod late;
mod quote;
mod settle;

use std::sync::Arc;
use std::time::Duration;

use a2a_wire::{Error, ErrorKind, Message};
use tokio::sync::watch;

use super::commit::Committer;
use crate::caller::Caller;
use crate::clock;
use crate::machine::payment::{Code, Offer, Price, Reply};
use crate::machine::{Incoming, Input, Task};
use crate::payments::{Buyer, Payments, Signed, read_reply};
use crate::telemetry::log_limit::limited_error;
use crate::telemetry::metrics;
use crate::turn::Agent;

pub struct Cashier {
    committer: Arc<Committer>,
    agent: Arc<Agent>,
    /// `None` for a free agent, whose store can still hold tasks from when it charged.
    payments: Option<Arc<Payments>>,
}

fn check_may_offer(payments: &Payments, offer: &Offer) -> Result<(), Error> {
    offer.terms.iter().try_for_each(|terms| payments.check_may_charge(terms))
}

fn too_many_unpaid() -> Error {
    Error::new(
        ErrorKind::TooMany,
        "Too many tasks are unpaid (spec.payments.maxUnpaidBytes). Pay for one, or retry later",
    )
}

impl Cashier {
    pub fn new(committer: Arc<Committer>, agent: Arc<Agent>, payments: Option<Arc<Payments>>) -> Arc<Self> {
        Arc::new(Self { committer, agent, payments })
    }

    /// What a task that is not stored yet costs.
    pub async fn price(&self, task: &Task, incoming: &Incoming, buyer: &Buyer) -> Result<Price, Error> {
        let Some(payments) = self.payments.as_ref().filter(|payments| !payments.is_free_for(&task.caller)) else {
            return Ok(Price::default());
        };
        let offer = async {
            payments.prepare_to_offer().await?;
            let Some(path) = &payments.settings.quote_path else { return payments.offer(&task.id, None, buyer) };
            payments.offer(&task.id, Some(&quote::ask(&self.agent, path, task, &incoming.message).await?), buyer)
        };
        let offer = Box::pin(offer).await.map_err(|error| {
            limited_error!(error = format!("{error:#}"), "a request could not be priced");
            Error::unavailable("The agent could not price this request. Retry later")
        })?;
        let prepaid = match &offer {
            Some(offer) if buyer.uses_extension() => {
                check_may_offer(payments, offer)?;
                Box::pin(self.check_unpaid_room(&task.caller, incoming.weight())).await?;
                None
            }
            Some(offer) => Some(Box::pin(self.take_from_header(offer, buyer)).await?),
            None => None,
        };
        // A request that was quoted as free must not bring in others that were not quoted at all.
        Ok(Price { offer, follow_ups: Some(payments.settings.max_follow_ups), prepaid })
    }

    /// The payment of a caller who does not use the extension. With none, or a bad one, they get the offer as an error,
    /// and nothing is stored.
    pub async fn take_from_header(&self, offer: &Offer, buyer: &Buyer) -> Result<Reply, Error> {
        let Some(signed) = buyer.payment_in_header() else { return Err(self.challenge(offer, buyer, None)) };
        let payments = self.payments()?;
        // Offers fill the room up to its limit, and must not keep out those who pay. Only settlements that fail go past it.
        let (unpaid, _) = self.committer.store.unpaid_bytes("").await?;
        if unpaid / 2 > payments.settings.max_unpaid_bytes {
            return Err(too_many_unpaid());
        }
        match self.judge(payments, signed, offer, buyer).await? {
            Reply::Refused(code) => {
                metrics::get().payments.with_label_values(&["failed"]).inc();
                Err(self.challenge(offer, buyer, Some(code)))
            }
            reply => Ok(reply),
        }
    }

    /// The offer as an HTTP 402, or else why it cannot be made.
    pub fn challenge(&self, offer: &Offer, buyer: &Buyer, failure: Option<Code>) -> Error {
        let payments = self.payments().and_then(|payments| check_may_offer(payments, offer).map(|()| payments));
        payments.map_or_else(|refusal| refusal, |payments| payments.challenge(offer, buyer, failure))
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
            return Err(too_many_unpaid());
        }
        Ok(())
    }

    /// Turns a caller's reply to an offer into the machine's input.
    pub async fn judge_reply(&self, task: &Task, incoming: &Incoming, buyer: &Buyer) -> Result<Input, Error> {
        let mut message = incoming.message.clone();
        let reply = self.judge_message(task, &message, buyer).await?;
        match reply {
            Reply::Verified(_) | Reply::AlreadySpent(..) => {}
            Reply::Refused(_) => self.check_unpaid_room(&task.caller, message.weight()).await?,
            // Declining must work even when there is no room.
            Reply::Declined => message.leave_out_content(),
        }
        Ok(Input::Pay(message, reply))
    }

    async fn judge_message(&self, task: &Task, message: &Message, buyer: &Buyer) -> Result<Reply, Error> {
        // The machine refuses a reply to a task that is not waiting for one.
        let Some(offer) = task.open_offer() else { return Ok(Reply::Declined) };
        let payments = self.payments()?;
        match read_reply(message, &task.id, clock::now())? {
            Some(signed) => self.judge(payments, &signed, offer, buyer).await,
            None => Ok(Reply::Declined),
        }
    }

    fn payments(&self) -> Result<&Payments, Error> {
        let free = || Error::unsupported("This agent no longer charges. Cancel this task, and start a new one");
        self.payments.as_deref().ok_or_else(free)
    }

    /// Every payment passes here, however it came.
    async fn judge(&self, payments: &Payments, signed: &Signed, offer: &Offer, buyer: &Buyer) -> Result<Reply, Error> {
        let candidates = match payments.fit(signed, offer, buyer, clock::now()) {
            Ok(candidates) => candidates,
            Err(code) => return Ok(Reply::Refused(code)),
        };
        let mut refusal = None;
        for authorization in candidates {
            payments.check_may_charge(&authorization.terms)?;
            match self.admit(payments, authorization, offer).await? {
                // A signature fits one token only, so any other refusal says more.
                Reply::Refused(code) => refusal = refusal.filter(|_| code == Code::InvalidSignature).or(Some(code)),
                reply => return Ok(reply),
            }
        }
        Ok(refusal.map_or(Reply::Declined, Reply::Refused))
    }

    /// The wait between two looks at the books. An idle replica must cost a shared database little.
    async fn pause(&self, bookings: &mut watch::Receiver<()>, is_busy: bool) {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if !is_busy && self.committer.store.is_shared() {
            let _ = tokio::time::timeout(Duration::from_secs(9), bookings.changed()).await;
        }
    }

    /// Checks the facilitator and the chain, keeps the gauges of open payments, and deletes the tasks that ended unpaid.
    pub async fn run(&self) {
        let Some(payments) = &self.payments else { return };
        let keep_unpaid = &payments.settings.offer_timeout;
        let count = async {
            let mut bookings = self.committer.open_bookings.subscribe();
            loop {
                if let Ok((unknown, refunds_due)) = self.committer.store.open_payments().await {
                    metrics::get().payments_unknown.set(unknown);
                    metrics::get().refunds_due.set(refunds_due);
                }
                self.pause(&mut bookings, metrics::get().payments_unknown.get() > 0).await;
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
        tokio::join!(payments.watch(), self.watch_for_late_transfers(payments), count, expire);
    }
}
