//! Whether an authorization that fits an offer may buy the task.

use a2a_wire::Error;

use super::Cashier;
use crate::clock;
use crate::machine::payment::{Authorization, Code, Offer, Reply, Verified};
use crate::payments::Payments;

impl Cashier {
    pub(super) async fn admit(
        &self,
        payments: &Payments,
        authorization: Authorization,
        offer: &Offer,
    ) -> Result<Reply, Error> {
        let store = &self.committer.store;
        if store.is_claimed(&authorization.claim()).await? {
            return Ok(Reply::Refused(Code::DuplicateNonce));
        }
        if let Err(code) = payments.verify(&authorization, offer.x402_version).await {
            return match payments.find_earlier_transfer(&authorization, code, clock::now()).await {
                Ok(Some(transfer)) => Ok(Reply::AlreadySpent(Box::new(authorization), transfer)),
                Ok(None) => Ok(Reply::Refused(code)),
                Err(_) if store.is_claimed(&authorization.claim()).await? => Ok(Reply::Refused(code)),
                Err(unknown) => Err(unknown),
            };
        }
        let is_exact = authorization.terms.rail.metering.is_none();
        // The agent must not work for task after task that the facilitator will then refuse to settle.
        let settle_first = is_exact && (offer.settle_first || payments.cannot_settle());
        let mut balance = None;
        if !settle_first {
            // The facilitator has just seen that the wallet covers this one task.
            let (least, found) = (authorization.terms.amount, payments.balance(&authorization).await);
            let code = if found.is_ok() { Code::InsufficientFunds } else { Code::SettlementFailed };
            let found = found.map_err(|error| {
                crate::telemetry::log_limit::limited_error!(error = format!("{error:#}"), "a balance is unknown")
            });
            let found = found.map_or(least, |found| found.max(least));
            if !store.wallet_covers(&authorization, found, clock::now()).await? {
                return Ok(Reply::Refused(code));
            }
            balance = Some(found);
        }
        // Settling starts at once if the agent is up, and the last probe can be a second old.
        self.agent.presence.confirm().await;
        Ok(Reply::Verified(Box::new(Verified { authorization, settle_first, balance })))
    }
}
