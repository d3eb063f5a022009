//! x402's side of a payment: offers, reading a caller's reply, the facilitator and the chain.
//!
//! Nothing here changes a task. It finds out facts, and the machine's payment gate acts on them.

mod bazaar;
mod chain;
mod challenge;
mod credentials;
mod declaration;
mod facilitator;
mod guard;
mod offer;
mod parties;
mod reply;

use std::time::Duration;

use a2a_spec::{FacilitatorStatus, Manifest, Rail};
use anyhow::Context;
pub use challenge::extension_required;
pub use declaration::{EXTENSION_URIS, card_extensions};
pub use guard::Guard;
use parking_lot::Mutex;
pub use parties::{Buyer, Channel};
pub use reply::{Signed, is_reply, read_reply};

use self::chain::{Chain, OnChain};
use self::facilitator::{Facilitator, Settled};
use self::parties::Seller;
use crate::caller::Caller;
use crate::machine::payment::{Attempt, Authorization, Code, Settlement};
use crate::secrets::Secrets;

pub struct Payments {
    pub settings: a2a_spec::Payments,
    /// One for each entry of `accepts`.
    rails: Vec<(Rail, Chain)>,
    seller: Seller,
    facilitator: Facilitator,
    health: Mutex<FacilitatorStatus>,
    guard: Guard,
}

impl Payments {
    pub fn new(manifest: &Manifest, secrets: &Secrets, guard: Guard) -> anyhow::Result<Option<Self>> {
        let Some(settings) = manifest.spec.payments.clone() else { return Ok(None) };
        let rails = settings.accepts.iter().enumerate().map(|(index, accept)| {
            let open = || anyhow::Ok((accept.rail().context("is not valid")?, Chain::new(accept, secrets)?));
            open()
                .inspect(|(rail, _)| {
                    drop(crate::telemetry::metrics::get().revenue.with_label_values(&[&rail.network, &rail.symbol]))
                })
                .with_context(|| format!("spec.payments.accepts[{index}]"))
        });
        Ok(Some(Self {
            rails: rails.collect::<anyhow::Result<_>>()?,
            seller: Seller::of(manifest),
            facilitator: Facilitator::new(&settings.facilitator, secrets).context("spec.payments.facilitator")?,
            health: Mutex::new(FacilitatorStatus { ok: false, message: "not checked yet".into() }),
            settings,
            guard,
        }))
    }

    pub fn is_free_for(&self, caller: &Caller) -> bool {
        let matches = |subject: &str| wildmatch::WildMatchPattern::<'*', '\0'>::new(subject).matches(&caller.subject);
        !caller.is_anonymous()
            && self.settings.free_for.iter().any(|free| free.issuer == caller.issuer && matches(&free.subject))
    }

    pub async fn verify(&self, authorization: &Authorization, x402_version: u8) -> Result<(), Code> {
        self.facilitator.verify(authorization, x402_version).await.unwrap_or_else(|error| {
            tracing::error!(error = format!("{error:#}"), "the facilitator could not verify a payment");
            Err(Code::SettlementFailed)
        })
    }

    /// One try. Only the first may believe a refusal: after that, an earlier try may be what moved the money.
    pub async fn settle(&self, attempt: &Attempt, x402_version: u8, task_id: &str) -> Settlement {
        let log = |error: anyhow::Error| {
            tracing::error!(task_id, tries = attempt.tries, error = format!("{error:#}"), "a settlement is in doubt")
        };
        let chain = self
            .rails
            .iter()
            .find(|(rail, _)| rail.chain_id == attempt.authorization.terms.rail.chain_id)
            .map(|(_, chain)| chain);
        if attempt.tries > 1 {
            let found = match chain {
                Some(chain) => chain.look_up(attempt).await,
                None => Err(anyhow::anyhow!("spec.payments.accepts no longer has its network")),
            };
            match found.map_err(log) {
                Ok(OnChain::Paid(transaction)) => return Settlement::Paid { transaction },
                Ok(OnChain::SpentElsewhere) => return Settlement::Unpaid(Code::DuplicateNonce),
                Ok(OnChain::Expired) => return Settlement::Unpaid(Code::ExpiredPayment),
                Ok(OnChain::Open) | Err(()) => {}
            }
        }
        let transaction = match self.facilitator.settle(&attempt.authorization, x402_version).await.map_err(log) {
            Ok(Settled::Paid(transaction)) => return Settlement::Paid { transaction },
            Ok(Settled::Refused(code)) if attempt.tries == 1 => return Settlement::Unpaid(code),
            // Even a transaction that reverted proves nothing: anyone can submit the authorization first.
            Ok(Settled::Doubtful(transaction)) => transaction,
            Ok(Settled::Refused(_)) | Err(()) => None,
        };
        Settlement::Unknown { transaction }
    }

    pub fn health(&self) -> FacilitatorStatus {
        self.health.lock().clone()
    }

    /// Keeps [`Self::health`] up to date.
    pub async fn watch(&self) {
        loop {
            let health = match self.check().await {
                Ok(()) => FacilitatorStatus {
                    ok: true,
                    message: "the facilitator supports every way to pay, and each chain answers".into(),
                },
                Err(error) => FacilitatorStatus { ok: false, message: format!("{error:#}") },
            };
            if std::mem::replace(&mut *self.health.lock(), health.clone()) != health && !health.ok {
                tracing::warn!(error = health.message, "payments cannot be taken");
            }
            tokio::time::sleep(Duration::from_secs(if health.ok { 60 } else { 2 })).await;
        }
    }

    async fn check(&self) -> anyhow::Result<()> {
        let version = self.settings.facilitator_version();
        let supported = self.facilitator.supported(version).await.context("the facilitator's /supported")?;
        for (index, (rail, chain)) in self.rails.iter().enumerate() {
            let network = rail.network_in(version);
            let listed = supported.iter().any(|known| *known == network || version == 2 && known == "eip155:*");
            anyhow::ensure!(
                listed,
                "the facilitator does not support the exact scheme on {network} in x402 version {version}"
            );
            chain
                .check_identity(rail.chain_id)
                .await
                .with_context(|| format!("spec.payments.accepts[{index}].rpcUrl"))?;
        }
        Ok(())
    }
}
