//! One try at settling a payment.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Cashier;
use crate::machine::payment::{Payment, Settlement};
use crate::machine::{Input, Task, Work};

/// Well within the time after which the machine takes a try for dead.
const STILL_TRYING_EVERY: Duration = Duration::from_secs(2);

impl Cashier {
    /// Asks the facilitator to settle, and stores what came of it. The try's number is in `task` already.
    pub async fn settle(self: Arc<Self>, task: Arc<Task>, _counted: TaskTrackerToken) {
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
            let has_result = task.home.is_some() && task.work == Work::Idle;
            payments.settle(attempt, offer.x402_version, &task.id, has_result || self.agent.presence.is_up()).await
        };
        let keep_alive = async {
            while done.run_until_cancelled(tokio::time::sleep(STILL_TRYING_EVERY)).await.is_some() {
                let _ = self.committer.update(Arc::clone(&task), &input(Settlement::InProgress)).await;
            }
        };
        let (settlement, ()) = tokio::join!(try_once, keep_alive);
        let _ = self.committer.update_with_retries(&task, &input(settlement)).await;
        self.committer.release_reserved_slot(&task.id);
    }
}
