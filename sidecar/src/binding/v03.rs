//! The parameters and results of JSON-RPC methods where A2A 0.3 differs from 1.0.

use serde::{Deserialize, Serialize, Serializer};

use super::call::{Addressed, Call, Configuration, Method, SendParams, WebhookParams, params};
use super::reply::Answer;
use a2a_wire::v03::V03;
use a2a_wire::{Error, Json, Message, PushAuthentication, PushConfig, lenient};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sending {
    message: Option<Message>,
    #[serde(deserialize_with = "lenient::or_default")]
    configuration: SendConfiguration,
    #[serde(deserialize_with = "lenient::object")]
    metadata: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct SendConfiguration {
    #[serde(deserialize_with = "lenient::list")]
    accepted_output_modes: Vec<String>,
    blocking: Option<bool>,
    #[serde(deserialize_with = "lenient::integer")]
    history_length: Option<i32>,
    push_notification_config: Option<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Webhook {
    id: Option<String>,
    url: String,
    #[serde(deserialize_with = "lenient::non_empty")]
    token: Option<String>,
    authentication: Option<Authentication>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Authentication {
    #[serde(deserialize_with = "lenient::list")]
    schemes: Vec<String>,
    #[serde(deserialize_with = "lenient::non_empty")]
    credentials: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct SetWebhook {
    task_id: String,
    push_notification_config: Webhook,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WhichWebhook {
    id: String,
    push_notification_config_id: Option<String>,
}

impl Webhook {
    fn of_task(self, task_id: String) -> PushConfig {
        let authentication = self.authentication.and_then(|Authentication { schemes, credentials }| {
            Some(PushAuthentication { scheme: schemes.into_iter().next()?, credentials })
        });
        PushConfig { id: self.id.unwrap_or_default(), task_id, url: self.url, token: self.token, authentication }
    }
}

pub fn read(method: Method, json: &str) -> Result<Call, Error> {
    let sending = || {
        let Sending { message, configuration: given, metadata } = params(json)?;
        let configuration = Configuration {
            accepted_output_modes: given.accepted_output_modes,
            history_length: given.history_length,
            return_immediately: given.blocking == Some(false),
            task_push_notification_config: given.push_notification_config.map(|it| it.of_task(String::new())),
        };
        Ok::<_, Error>(Box::new(SendParams { message, configuration, metadata, ..SendParams::default() }))
    };
    let which = || {
        let WhichWebhook { id, push_notification_config_id } = params(json)?;
        Ok::<_, Error>(WebhookParams { task_id: Some(id), id: push_notification_config_id, ..WebhookParams::default() })
    };
    Ok(match method {
        Method::Send => Call::Send(sending()?),
        Method::SendStreaming => Call::SendStreaming(sending()?),
        Method::SetWebhook => {
            let SetWebhook { task_id, push_notification_config } = params(json)?;
            Call::SetWebhook(Addressed::default(), Box::new(push_notification_config.of_task(task_id)))
        }
        Method::GetWebhook => Call::GetWebhook(which()?),
        Method::ListWebhooks => Call::ListWebhooks(which()?),
        Method::DeleteWebhook => Call::DeleteWebhook(which()?),
        Method::Get | Method::List | Method::Cancel | Method::Subscribe | Method::ExtendedCard => method.read(json)?,
    })
}

/// Serialises as the method's 0.3 result.
pub struct V03Answer<'a>(pub &'a Answer);

impl Serialize for V03Answer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Answer::Item(item) => V03(item).serialize(serializer),
            Answer::Task(task) => V03(task).serialize(serializer),
            Answer::Webhook(config) => V03(config).serialize(serializer),
            Answer::Webhooks { configs, .. } => V03(configs.as_slice()).serialize(serializer),
            Answer::Deleted {} => serializer.serialize_unit(),
            Answer::TaskJson(_) | Answer::Page(_) | Answer::Card(_) => self.0.serialize(serializer),
        }
    }
}
