//! Follows a payment that came in a request's header, until the response can say what became of it.

use std::sync::Arc;
use std::time::Duration;

use a2a_wire::{Error, Json};

use super::Tasks;
use crate::machine::Task;
use crate::payments::Buyer;

/// What the response is to say of a payment. The default is that nothing is known yet.
#[derive(Default)]
pub struct Checkout {
    pub receipt: Option<Json>,
    /// Set only once it is certain that no money moved, and the task can be paid for again.
    pub refusal: Option<Error>,
}

impl Tasks {
    /// Waits for at most `limit`, if there is one.
    pub async fn checkout(&self, task: &Task, buyer: &Buyer, limit: Option<Duration>) -> Checkout {
        if !task.withholds() {
            return self.checkout_of(task, buyer);
        }
        let wait = tokio::time::timeout(limit.unwrap_or(Duration::MAX), self.once_settled(&task.id));
        match self.closing.run_until_cancelled(wait).await {
            Some(Ok(Some(task))) => self.checkout_of(&task, buyer),
            _ => Checkout::default(),
        }
    }

    async fn once_settled(&self, id: &str) -> Option<Arc<Task>> {
        let (mut watch, mut commit) = (self.committer.hub.watch(id), None);
        loop {
            let task = self.committer.newest(id, commit.as_deref()).await.ok()??;
            if !task.withholds() {
                return Some(task);
            }
            commit = watch.after(task.version).await;
        }
    }

    fn checkout_of(&self, task: &Task, buyer: &Buyer) -> Checkout {
        let Some(payment) = &task.payment else { return Checkout::default() };
        let refusal = task.open_offer().map(|offer| self.cashier.challenge(offer, buyer, payment.error));
        Checkout { receipt: payment.receipts.last().cloned(), refusal }
    }
}
