//! What the agent is told about the caller and the task, as JSON and as headers.

use a2a_wire::{Json, Message};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Serialize;

use super::localhost::Localhost;
use super::request::Turn;
use crate::machine::Task;
use crate::machine::payment::Authorization;

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// Who and what a turn is for. Every protocol passes this on.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Facts<'a> {
    caller: Identity<'a>,
    context_id: &'a str,
    task_id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a Json>,
    sign_in_callback: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    payment: Option<Paid<'a>>,
}

#[derive(Serialize)]
struct Paid<'a> {
    payer: String,
    price: String,
    /// In the token's smallest units.
    amount: String,
    symbol: &'a str,
    network: &'a str,
    /// False while `after-work` holds only an authorization.
    settled: bool,
}

#[derive(Serialize)]
struct Identity<'a> {
    subject: &'a str,
    issuer: &'a str,
    strategy: &'a str,
}

impl<'a> Facts<'a> {
    pub fn of_turn(localhost: &Localhost, turn: &'a Turn) -> Self {
        Self::new(localhost, &turn.task, turn.messages.values().next_back())
    }

    pub fn new(localhost: &Localhost, task: &'a Task, message: Option<&'a Message>) -> Self {
        let caller = &task.caller;
        Self {
            caller: Identity { subject: &caller.subject, issuer: &caller.issuer, strategy: &caller.strategy },
            context_id: &task.context_id,
            task_id: &task.id,
            message_id: message.map(|message| message.message_id.as_str()),
            metadata: message.and_then(|message| message.metadata.as_ref()),
            payment: task.payment.as_ref().and_then(|payment| payment.attempt.as_ref()).map(|attempt| {
                let Authorization { payer, terms, .. } = &attempt.authorization;
                let (price, amount, rail) = (terms.price(), terms.amount.to_string(), &terms.rail);
                Paid {
                    payer: payer.to_string(),
                    price,
                    amount,
                    symbol: &rail.symbol,
                    network: &rail.network,
                    settled: !task.withholds(),
                }
            }),
            sign_in_callback: localhost.sign_in_callback(&task.id),
        }
    }

    pub fn headers(&self, task: &Task) -> HeaderMap {
        let own = [
            ("x-a2a-caller", Some(self.caller.subject)),
            ("x-a2a-caller-issuer", Some(self.caller.issuer)),
            ("x-a2a-context-id", Some(self.context_id)),
            ("x-a2a-task-id", Some(self.task_id)),
            ("x-a2a-message-id", self.message_id),
            ("x-a2a-payer", self.payment.as_ref().map(|paid| paid.payer.as_str())),
            ("x-a2a-price", self.payment.as_ref().map(|paid| paid.price.as_str())),
        ];
        let own = own.into_iter().filter_map(|(name, value)| {
            Some((HeaderName::from_static(name), utf8_percent_encode(value?, ESCAPED).to_string().try_into().ok()?))
        });
        let passed = task
            .headers
            .iter()
            .filter_map(|(name, value)| Some((name.parse().ok()?, HeaderValue::from_str(value).ok()?)));
        own.chain(passed).collect()
    }
}
