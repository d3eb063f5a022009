//! The facilitator's API. What it says goes to the log at most: its messages dump whole contract calls.

use std::time::Duration;

use anyhow::Context;
use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::credentials::Credentials;
use crate::egress;
use crate::machine::payment::{Authorization, Code};
use crate::secrets::Secrets;

/// Endings of the reasons with which facilitators refuse a payment before they send any transaction.
const REFUSALS: [(&str, Code); 15] = [
    ("insufficient_funds", Code::InsufficientFunds),
    ("insufficient_balance", Code::InsufficientFunds),
    ("signature", Code::InvalidSignature),
    ("recipient_mismatch", Code::InvalidSignature),
    ("valid_before", Code::ExpiredPayment),
    ("valid_after", Code::ExpiredPayment),
    ("payment_expired", Code::ExpiredPayment),
    ("nonce_already_used", Code::DuplicateNonce),
    ("invalid_network", Code::NetworkMismatch),
    ("network_mismatch", Code::NetworkMismatch),
    ("chain_id_mismatch", Code::NetworkMismatch),
    ("value_mismatch", Code::InvalidAmount),
    ("payment_amount", Code::InvalidAmount),
    ("amount_too_low", Code::InvalidAmount),
    ("kyt_risk_detected", Code::SettlementFailed),
];

pub struct Facilitator {
    base: Url,
    timeout: Duration,
    credentials: Credentials,
}

pub enum Settled {
    Paid(String),
    /// This call sent no transaction.
    Refused(Code),
    /// With the transaction that it names, if any.
    Doubtful(Option<String>),
}

fn refusal(reason: Option<&str>) -> Option<Code> {
    REFUSALS.into_iter().find(|(ending, _)| reason.is_some_and(|reason| reason.ends_with(ending))).map(|(_, code)| code)
}

fn for_the_log(reason: Option<&str>) -> String {
    reason.unwrap_or("none given").chars().take(100).collect()
}

pub(super) fn is_hash(text: &str) -> bool {
    text.strip_prefix("0x")
        .is_some_and(|digits| digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Facilitator {
    pub fn new(settings: &a2a_spec::Facilitator, secrets: &Secrets) -> anyhow::Result<Self> {
        Ok(Self {
            base: settings.url.parse()?,
            timeout: settings.timeout.get(),
            credentials: Credentials::new(settings, secrets)?,
        })
    }

    /// The networks on which it takes the `exact` scheme in this version.
    pub async fn supported(&self, x402_version: u8) -> anyhow::Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Supported {
            kinds: Vec<Value>,
        }
        let Supported { kinds } = self.call("supported", None).await?;
        let ours = kinds.iter().filter(|kind| kind["x402Version"] == x402_version && kind["scheme"] == "exact");
        Ok(ours.filter_map(|kind| kind["network"].as_str()).map(String::from).collect())
    }

    pub async fn verify(&self, authorization: &Authorization, x402_version: u8) -> anyhow::Result<Result<(), Code>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            is_valid: bool,
            invalid_reason: Option<String>,
        }
        let reply: Reply = self.call("verify", Some((authorization, x402_version))).await?;
        if reply.is_valid {
            return Ok(Ok(()));
        }
        tracing::info!(reason = for_the_log(reply.invalid_reason.as_deref()), "the facilitator refused a payment");
        Ok(Err(refusal(reply.invalid_reason.as_deref()).unwrap_or(Code::SettlementFailed)))
    }

    pub async fn settle(&self, authorization: &Authorization, x402_version: u8) -> anyhow::Result<Settled> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            success: bool,
            transaction: Option<String>,
            error_reason: Option<String>,
        }
        let reply: Reply = self.call("settle", Some((authorization, x402_version))).await?;
        if !reply.success {
            tracing::warn!(
                reason = for_the_log(reply.error_reason.as_deref()),
                "the facilitator did not settle a payment"
            );
        }
        Ok(
            match (
                reply.success,
                reply.transaction.filter(|hash| is_hash(hash)),
                refusal(reply.error_reason.as_deref()),
            ) {
                (true, Some(transaction), _) => Settled::Paid(transaction),
                (false, None, Some(code)) => Settled::Refused(code),
                (_, transaction, _) => Settled::Doubtful(transaction),
            },
        )
    }

    /// Reads the body whatever the status, since facilitators refuse with 200, 400, 412 and 500 alike.
    async fn call<T: DeserializeOwned>(
        &self,
        operation: &str,
        payment: Option<(&Authorization, u8)>,
    ) -> anyhow::Result<T> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{operation}", self.base.path().trim_end_matches('/')));
        let method = if payment.is_some() { Method::POST } else { Method::GET };
        let token = self.credentials.token(&method, &url)?;
        let mut request = egress::trusted_client()?.request(method, url).timeout(self.timeout);
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if let Some((Authorization { payload, terms, .. }, version)) = payment {
            request = request.json(
                &json!({"x402Version": version, "paymentPayload": payload, "paymentRequirements": terms.requirements}),
            );
        }
        let response = request.send().await.map_err(egress::without_url)?;
        let status = response.status();
        let body = egress::read_limited(response, 1024 * 1024).await?;
        serde_json::from_slice(&body)
            .ok()
            .with_context(|| format!("/{operation} answered {status}, and not in x402's form"))
    }
}
