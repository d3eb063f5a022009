//! `payments`: what the agent charges, and who settles it.

mod accept;
mod evm;

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{accept::*, evm::*};
use crate::{A2AAgentSpec, Duration, MIB, Problems, SecretKeyRef, WhenBusy};

const MAX_ACCEPTS: usize = 16;
const MIN_UNPAID_BYTES: u64 = 65_536;
const X402_VERSIONS: RangeInclusive<u8> = 1..=2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["facilitator", "accepts"]))]
pub struct Payments {
    /// The service that verifies payments and puts them on chain.
    #[serde(skip_serializing_if = "Facilitator::is_unset")]
    pub facilitator: Facilitator,
    /// The ways to pay, of which a caller picks one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = MAX_ACCEPTS))]
    pub accepts: Vec<Accept>,
    /// When the money moves under `exact`. With `after-work`, a caller whose task fails is not charged.
    pub settle: Settle,
    /// Fixes the version of x402's objects. By default each buyer is offered the version that they read, and the facilitator gets version 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = *X402_VERSIONS.start(), max = *X402_VERSIONS.end()))]
    pub x402_version: Option<u8>,
    /// Declares the agent to the facilitator's public catalogue, x402's Bazaar, with each payment.
    pub bazaar: bool,
    /// Where the offer and the payment travel: in message metadata, or inside AP2 mandates.
    pub flow: Flow,
    /// Follow-up messages that one payment covers, beyond answers to the agent's own prompts.
    pub max_follow_ups: u32,
    /// Callers who do not pay.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub free_for: Vec<FreeCaller>,
    /// A path on the agent that gives each request's price, in place of the prices in `accepts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub quote_path: Option<String>,
    /// How long an offer waits for its payment. An unpaid task is kept this long again after it ends, then deleted.
    pub offer_timeout: Duration,
    /// How long a signed payment stays valid: x402's `maxTimeoutSeconds`.
    pub authorization_timeout: Duration,
    /// Most bytes stored for unpaid tasks. Past it, new offers are refused until some expire.
    #[schemars(range(min = MIN_UNPAID_BYTES))]
    pub max_unpaid_bytes: u64,
}

impl Default for Payments {
    fn default() -> Self {
        Self {
            facilitator: Facilitator::default(),
            accepts: Vec::new(),
            settle: Settle::BeforeWork,
            x402_version: None,
            bazaar: false,
            flow: Flow::Standalone,
            max_follow_ups: 0,
            free_for: Vec::new(),
            quote_path: None,
            offer_timeout: Duration::seconds(600),
            authorization_timeout: Duration::seconds(300),
            max_unpaid_bytes: 256 * MIB,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Settle {
    BeforeWork,
    AfterWork,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Flow {
    Standalone,
    Embedded,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FreeCaller {
    /// The token's issuer, or the strategy's realm, which by default is its Secret's name.
    #[serde(default)]
    #[schemars(!default)]
    pub issuer: String,
    /// The caller's name or the token's subject; `*` matches any run of characters.
    #[serde(default)]
    #[schemars(!default)]
    pub subject: String,
}

impl FreeCaller {
    /// Takes a caller's issuer and subject.
    pub fn names(&self, caller: (&str, &str)) -> bool {
        crate::caller_name::names((&self.issuer, &self.subject), caller)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("required" = ["url"]))]
pub struct Facilitator {
    /// The URL under which it serves `/supported`, `/verify` and `/settle`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// A token to send as `Authorization: Bearer`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bearer_token_secret_ref: Option<SecretKeyRef>,
    /// A Secret that holds a Coinbase CDP API key, under the keys `id` and `secret`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cdp_secret_name: Option<String>,
    /// A Secret that holds a PayAI API key, under the keys `id` and `secret`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payai_secret_name: Option<String>,
    /// How long one call may take. A settlement that takes longer is resolved from the chain.
    pub timeout: Duration,
}

impl Default for Facilitator {
    fn default() -> Self {
        Self {
            url: String::new(),
            bearer_token_secret_ref: None,
            cdp_secret_name: None,
            payai_secret_name: None,
            timeout: Duration::seconds(20),
        }
    }
}

impl Facilitator {
    fn is_unset(&self) -> bool {
        self.url.is_empty()
    }

    fn check(&self, problems: &mut Problems) {
        const PATH: &str = "spec.payments.facilitator";
        let keys = [("cdpSecretName", &self.cdp_secret_name), ("payaiSecretName", &self.payai_secret_name)];
        let mut other = self.bearer_token_secret_ref.is_some().then_some("bearerTokenSecretRef");
        if other.is_some() || keys.iter().any(|(_, name)| name.is_some()) {
            problems.trusted_url(format_args!("{PATH}.url"), &self.url);
        } else {
            problems.http_url(format_args!("{PATH}.url"), &self.url);
        }
        self.bearer_token_secret_ref
            .iter()
            .for_each(|token| token.check(&format!("{PATH}.bearerTokenSecretRef"), problems));
        for (field, name) in keys {
            let Some(name) = name else { continue };
            problems.secret_name(format_args!("{PATH}.{field}"), name);
            if let Some(other) = other.replace(field) {
                problems.add(format_args!("{PATH}.{field}"), format_args!("cannot be set together with {other}"));
            }
        }
    }
}

impl Payments {
    /// The version of x402 in which terms are stored, and sent to the facilitator.
    pub fn facilitator_version(&self) -> u8 {
        self.x402_version.unwrap_or(*X402_VERSIONS.end())
    }

    /// Whether any way to pay charges by use.
    pub fn is_metered(&self) -> bool {
        self.accepts.iter().any(|accept| accept.scheme == Scheme::Upto)
    }

    pub(crate) fn secret_names(&self) -> impl Iterator<Item = &str> {
        let refs = self.accepts.iter().filter_map(|accept| accept.rpc_url_secret_ref.as_ref());
        let refs = refs.chain(&self.facilitator.bearer_token_secret_ref).map(|secret| secret.name.as_str());
        refs.chain(self.facilitator.cdp_secret_name.as_deref()).chain(self.facilitator.payai_secret_name.as_deref())
    }

    pub(crate) fn check(&self, spec: &A2AAgentSpec, problems: &mut Problems) {
        self.facilitator.check(problems);
        let count = format_args!("needs 1 to {MAX_ACCEPTS} ways to pay");
        problems.check((1..=MAX_ACCEPTS).contains(&self.accepts.len()), "spec.payments.accepts", count);
        for (index, accept) in self.accepts.iter().enumerate() {
            accept.check(self, &format!("spec.payments.accepts[{index}]"), problems);
        }
        problems.range("spec.payments.x402Version", self.facilitator_version(), X402_VERSIONS);
        let listable = !self.bazaar || self.facilitator_version() != 1;
        problems.check(listable, "spec.payments.bazaar", "needs x402 version 2; leave out x402Version");
        for (index, free) in self.free_for.iter().enumerate() {
            problems.required(
                format_args!("spec.payments.freeFor[{index}].issuer"),
                &free.issuer,
                "the name of the API keys' Secret",
            );
            problems.required(format_args!("spec.payments.freeFor[{index}].subject"), &free.subject, "alice");
        }
        self.quote_path.iter().for_each(|path| problems.url_path("spec.payments.quotePath", path));
        let usable = (10_000..=86_400_000).contains(&self.authorization_timeout.millis());
        problems.check(usable, "spec.payments.authorizationTimeout", "must be from 10s to 24h");
        let too_small = format_args!("must be at least {MIN_UNPAID_BYTES}");
        problems.check(self.max_unpaid_bytes >= MIN_UNPAID_BYTES, "spec.payments.maxUnpaidBytes", too_small);
        let leaks = self.settle == Settle::AfterWork && spec.contexts.when_busy == WhenBusy::Queue;
        let reason =
            "after-work needs contexts.whenBusy: refuse, or a queued task could read work that was never paid for";
        problems.check(!leaks, "spec.payments.settle", reason);
        let leaks = self.is_metered() && spec.contexts.when_busy == WhenBusy::Queue;
        let reason = "must be refuse with scheme: upto, or a queued task could read work that was never paid for";
        problems.check(!leaks, "spec.contexts.whenBusy", reason);
    }
}
