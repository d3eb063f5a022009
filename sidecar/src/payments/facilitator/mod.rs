//! The facilitator's API. What it says goes to the log and the status, never to a caller.

mod credentials;
mod reasons;
mod redirect;

use std::time::Duration;

use a2a_spec::Address;
use anyhow::{Context, bail};
use http::{Method, StatusCode, header};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use self::credentials::Credentials;
use self::reasons::Meaning;
use super::chain::is_hash;
use crate::egress;
use crate::machine::payment::{Attempt, Authorization, Code};
use crate::secrets::Secrets;
use crate::telemetry::log_limit::limited_error;

const MAX_REDIRECTS: usize = 3;

pub struct Facilitator {
    base: Url,
    timeout: Duration,
    credentials: Credentials,
    /// Each stays until that operation succeeds, since `/supported` can answer while nothing else works.
    verify_trouble: Mutex<Option<Trouble>>,
    settle_trouble: Mutex<Option<Trouble>>,
}

struct Trouble {
    message: String,
    /// It refuses this merchant, whatever the payment.
    lasting: bool,
}

/// A scheme that it takes on one network.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub x402_version: u8,
    pub scheme: String,
    pub network: String,
    #[serde(default)]
    extra: Value,
}

pub enum Settled {
    Paid(String),
    /// This call sent no transaction.
    Refused(Code),
    /// It says that it failed, for an unknown reason and with no transaction.
    Failed,
    /// With the transaction that it names, if any.
    Doubtful(Option<String>),
}

/// Facilitators refuse with 200, 400, 412 and 500 alike, so the body is read whatever the status.
struct Answer {
    status: StatusCode,
    body: Value,
    /// The bearer token that was sent, which a refusal could quote.
    token: Option<String>,
}

impl Kind {
    /// The address that will settle under `upto`.
    pub fn settler(&self) -> Option<Address> {
        self.extra.get("facilitatorAddress")?.as_str()?.parse().ok()
    }
}

impl Answer {
    fn flag(&self, name: &str) -> Option<bool> {
        self.body.get(name)?.as_bool()
    }

    /// The start of the first of these members. Some facilitators follow the first line with a whole contract call.
    fn text(&self, names: &[&str]) -> String {
        let text = names.iter().find_map(|name| self.body.get(name)?.as_str()).unwrap_or_default();
        let text = self.token.as_ref().map_or_else(|| text.to_owned(), |token| text.replace(token, "[token]"));
        text.chars().take_while(|char| !char.is_control()).take(400).collect()
    }

    fn reason(&self) -> String {
        self.text(&["invalidReason", "errorReason", "errorType"])
    }

    fn message(&self) -> String {
        self.text(&["invalidMessage", "errorMessage", "error", "message"])
    }

    fn describe(&self, operation: &str) -> String {
        let said: Vec<_> = [self.reason(), self.message()].into_iter().filter(|text| !text.is_empty()).collect();
        let said = if said.is_empty() { "nothing in x402's form".into() } else { said.join(": ") };
        format!("/{operation} answered {}, with {said}", self.status)
    }

    /// Logs a reply that is no success, and keeps what the merchant must know of it. `flag` is its success member.
    fn judge_failure(&self, operation: &str, flag: &str, trouble: &Mutex<Option<Trouble>>) -> Meaning {
        let (reason, status, in_x402_form) = (self.reason(), self.status.as_u16(), self.flag(flag).is_some());
        if operation == "verify" {
            limited_error!(status, reason, error = self.message(), "the facilitator refused a payment");
        } else {
            tracing::warn!(status, reason, error = self.message(), "the facilitator did not settle a payment");
        }
        let meaning = reasons::meaning(&reason, status, in_x402_form);
        if let Meaning::RefusesMerchant(_) = meaning {
            *trouble.lock() = Some(Trouble { message: self.describe(operation), lasting: true });
        }
        meaning
    }
}

impl Facilitator {
    pub fn new(settings: &a2a_spec::Facilitator, secrets: &Secrets) -> anyhow::Result<Self> {
        Ok(Self {
            base: settings.url.parse()?,
            timeout: settings.timeout.get(),
            credentials: Credentials::new(settings, secrets)?,
            verify_trouble: Mutex::default(),
            settle_trouble: Mutex::default(),
        })
    }

    /// What the last payments showed to be wrong with it.
    pub fn trouble(&self) -> Option<String> {
        let message = |trouble: &Mutex<Option<Trouble>>| trouble.lock().as_ref().map(|it| it.message.clone());
        message(&self.verify_trouble).or_else(|| message(&self.settle_trouble))
    }

    pub fn refuses_to_settle(&self) -> bool {
        self.settle_trouble.lock().as_ref().is_some_and(|trouble| trouble.lasting)
    }

    pub async fn supported(&self) -> anyhow::Result<Vec<Kind>> {
        let answer = self.call("supported", None).await?;
        let kinds = answer.body.get("kinds").and_then(Value::as_array).with_context(|| answer.describe("supported"))?;
        Ok(kinds.iter().filter_map(|kind| Kind::deserialize(kind).ok()).collect())
    }

    pub async fn verify(&self, authorization: &Authorization, x402_version: u8) -> anyhow::Result<Result<(), Code>> {
        let answer = self.call("verify", Some(request(authorization, None, x402_version)?)).await?;
        if answer.flag("isValid") == Some(true) {
            *self.verify_trouble.lock() = None;
            return Ok(Ok(()));
        }
        Ok(Err(match answer.judge_failure("verify", "isValid", &self.verify_trouble) {
            Meaning::RefusesPayment(code) | Meaning::RefusesMerchant(code) => code,
            Meaning::Unclear => Code::SettlementFailed,
        }))
    }

    pub async fn settle(&self, attempt: &Attempt, x402_version: u8) -> anyhow::Result<Settled> {
        let answer = self.call("settle", Some(request(&attempt.authorization, attempt.charge, x402_version)?)).await?;
        let transaction = Some(answer.text(&["transaction"])).filter(|hash| is_hash(hash));
        if let (Some(true), Some(transaction)) = (answer.flag("success"), &transaction) {
            *self.settle_trouble.lock() = None;
            return Ok(Settled::Paid(transaction.clone()));
        }
        Ok(match (answer.judge_failure("settle", "success", &self.settle_trouble), transaction) {
            (Meaning::RefusesPayment(code) | Meaning::RefusesMerchant(code), None) => Settled::Refused(code),
            (Meaning::Unclear, None) => {
                let trouble = Trouble { message: answer.describe("settle"), lasting: false };
                self.settle_trouble.lock().get_or_insert(trouble);
                let has_failed = answer.flag("success") == Some(false) && answer.reason() != "settlement_pending";
                if has_failed { Settled::Failed } else { Settled::Doubtful(None) }
            }
            (_, transaction) => Settled::Doubtful(transaction),
        })
    }

    /// For when the chain shows that a try which seemed to fail went through.
    pub fn note_settled(&self) {
        self.settle_trouble.lock().take_if(|trouble| !trouble.lasting);
    }

    async fn call(&self, operation: &str, body: Option<Value>) -> anyhow::Result<Answer> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{operation}", self.base.path().trim_end_matches('/')));
        let method = if body.is_some() { Method::POST } else { Method::GET };
        for _ in 0..=MAX_REDIRECTS {
            let token = self.credentials.token(&method, &url)?;
            let mut request = egress::trusted_client()?.request(method.clone(), url.clone()).timeout(self.timeout);
            if let Some(token) = &token {
                request = request.bearer_auth(token);
            }
            if let Some(body) = &body {
                request = request.json(body);
            }
            let response = request.send().await.map_err(egress::without_url)?;
            let status = response.status();
            let location = response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            let Some(location) = location.filter(|_| status.is_redirection()) else {
                let body = serde_json::from_slice(&egress::read_limited(response, 1024 * 1024).await?);
                return Ok(Answer { status, body: body.unwrap_or_default(), token });
            };
            match redirect::target(&url, status, location, token.is_some()) {
                Ok(next) => url = next,
                Err(error) => return Ok(Answer { status, body: json!({"error": error.to_string()}), token }),
            }
        }
        bail!("/{operation} redirects more than {MAX_REDIRECTS} times")
    }
}

/// Under `upto`, the terms' amount is the ceiling when verifying, and the charge when settling.
fn request(authorization: &Authorization, charge: Option<u128>, x402_version: u8) -> anyhow::Result<Value> {
    let mut requirements: serde_json::Map<String, Value> = authorization.terms.requirements.parse()?;
    requirements.extend(charge.map(|charge| ("amount".into(), charge.to_string().into())));
    Ok(
        json!({"x402Version": x402_version, "paymentPayload": authorization.payload, "paymentRequirements": requirements}),
    )
}
