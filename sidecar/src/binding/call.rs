//! A2A's methods and their parameters, the same on every binding.

use http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::wire::{Error, ErrorKind, Json, Message, State, Time, lenient};

pub enum Call {
    Send(Box<SendParams>),
    SendStreaming(Box<SendParams>),
    Get(TaskParams),
    List(ListParams),
    Cancel(TaskParams),
    Subscribe(TaskParams),
    Push,
    ExtendedCard,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SendParams {
    pub message: Option<Message>,
    #[serde(deserialize_with = "lenient::or_default")]
    pub configuration: Configuration,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Configuration {
    #[serde(alias = "history_length", deserialize_with = "lenient::integer")]
    pub history_length: Option<i32>,
    #[serde(alias = "return_immediately", deserialize_with = "lenient::or_default")]
    pub return_immediately: bool,
    #[serde(alias = "task_push_notification_config")]
    pub task_push_notification_config: Option<Json>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TaskParams {
    #[serde(deserialize_with = "lenient::non_empty")]
    pub id: Option<String>,
    #[serde(alias = "history_length", deserialize_with = "lenient::integer")]
    pub history_length: Option<i32>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ListParams {
    #[serde(alias = "context_id", deserialize_with = "lenient::non_empty")]
    pub context_id: Option<String>,
    #[serde(deserialize_with = "State::deserialize_optional")]
    pub status: Option<State>,
    #[serde(alias = "page_size", deserialize_with = "lenient::integer")]
    pub page_size: Option<i32>,
    #[serde(alias = "page_token", deserialize_with = "lenient::non_empty")]
    pub page_token: Option<String>,
    #[serde(alias = "history_length", deserialize_with = "lenient::integer")]
    pub history_length: Option<i32>,
    #[serde(alias = "status_timestamp_after")]
    pub status_timestamp_after: Option<Time>,
    #[serde(alias = "include_artifacts", deserialize_with = "lenient::or_default")]
    pub include_artifacts: bool,
}

type Reader = fn(&str) -> Result<Call, Error>;

const METHODS: [(&str, Reader); 11] = [
    ("SendMessage", |json| params(json).map(Call::Send)),
    ("SendStreamingMessage", |json| params(json).map(Call::SendStreaming)),
    ("GetTask", |json| params(json).map(Call::Get)),
    ("ListTasks", |json| params(json).map(Call::List)),
    ("CancelTask", |json| params(json).map(Call::Cancel)),
    ("SubscribeToTask", |json| params(json).map(Call::Subscribe)),
    ("CreateTaskPushNotificationConfig", |_| Ok(Call::Push)),
    ("GetTaskPushNotificationConfig", |_| Ok(Call::Push)),
    ("ListTaskPushNotificationConfigs", |_| Ok(Call::Push)),
    ("DeleteTaskPushNotificationConfig", |_| Ok(Call::Push)),
    ("GetExtendedAgentCard", |_| Ok(Call::ExtendedCard)),
];

/// The method's name as a fixed string, fit for a metric label, and the reader of its JSON parameters.
pub fn method(name: &str) -> Result<(&'static str, Reader), Error> {
    let found = METHODS.into_iter().find(|(known, _)| *known == name);
    found.ok_or_else(|| Error::new(ErrorKind::MethodNotFound, format!("Method not found: {name}")))
}

fn params<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    if !json.trim_start().starts_with('{') {
        return Err(Error::invalid("params", "must be an object"));
    }
    // Tracking the path costs time, so it is done only to explain a failure.
    serde_json::from_str(json).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
            let (field, text) = (error.path().to_string(), error.inner().to_string());
            Error::invalid(field, text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause))
        })
    })
}

/// Refuses a request for any version but 1.0. A patch number does not count.
pub fn check_version(head: &Parts) -> Result<(), Error> {
    let header = head.headers.get("a2a-version").map(|value| String::from_utf8_lossy(value.as_bytes()));
    let query = || {
        url::form_urlencoded::parse(head.uri.query()?.as_bytes())
            .find(|(name, _)| name.eq_ignore_ascii_case("a2a-version"))
    };
    let given = header.filter(|version| !version.is_empty()).or_else(|| query().map(|(_, version)| version));
    let version = given.as_deref().unwrap_or("0.3");
    if version.split('.').take(2).eq(["1", "0"]) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Version,
        format!("A2A version {version} is not supported. Send the header A2A-Version: 1.0"),
    ))
}

/// Refuses a body that is declared as anything but JSON.
pub fn check_json_content(head: &Parts) -> Result<(), Error> {
    let Some(declared) =
        head.headers.get(http::header::CONTENT_TYPE).filter(|declared| *declared != "application/json")
    else {
        return Ok(());
    };
    let media_type = declared.to_str().ok().and_then(|declared| declared.parse::<mime::Mime>().ok());
    if media_type.is_some_and(|it| {
        it.type_() == mime::APPLICATION && (it.subtype() == mime::JSON || it.suffix() == Some(mime::JSON))
    }) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::ContentType, "Send the request with Content-Type: application/json"))
}
