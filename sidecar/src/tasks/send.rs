//! Takes a caller's message: decides which task it belongs to, and stores it exactly once.

use std::collections::BTreeMap;
use std::sync::Arc;

use a2a_spec::WhenBusy;

use super::commit::{MAX_ATTEMPTS, Placement};
use super::{Follower, Tasks};
use crate::caller::Caller;
use crate::clock;
use crate::ids;
use crate::limits::budget::Permit;
use crate::machine::{Change, Input, Opening, Task};
use crate::store::{MessageKey, StoreError};
use a2a_wire::{Content, Error, Message, PushConfig, Role, Violation};

const MAX_ID_CHARS: usize = 256;
const MAX_PARTS: usize = 64;
const MAX_METADATA_BYTES: usize = 1024 * 1024;
/// Unfinished tasks in one context under `whenBusy: queue`.
const MAX_QUEUE: i64 = 32;

pub struct Sending {
    pub caller: Caller,
    pub message: Message,
    /// Headers for the agent.
    pub headers: BTreeMap<String, String>,
    /// A webhook for the task, and whether it is to get 0.3.
    pub webhook: Option<(PushConfig, bool)>,
}

/// Why one attempt did not store the message.
enum Unstored {
    Raced,
    Refused(Error),
}

impl From<Error> for Unstored {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<StoreError> for Unstored {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::Conflict) { Self::Raced } else { Self::Refused(error.into()) }
    }
}

/// Whether text can be an id. It keeps control characters out of the database.
pub(super) fn is_id(text: &str) -> bool {
    !text.is_empty() && text.chars().take(MAX_ID_CHARS + 1).count() <= MAX_ID_CHARS && !text.contains(char::is_control)
}

impl Tasks {
    /// Gives a follower from just before the message. `body` is the request's memory, held until it is stored.
    pub async fn send(self: &Arc<Self>, sending: Sending, body: Permit) -> Result<Follower, Error> {
        self.check(&sending.message)?;
        let tasks = Arc::clone(self);
        // Large futures are boxed throughout: each move of one copies it.
        self.detached(Box::pin(async move {
            let _body = body;
            tasks.store_once(&sending).await
        }))
        .await
    }

    /// Runs to its end even if the caller hangs up: a commit must be followed by its run.
    pub(super) async fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        tokio::spawn(work)
            .await
            .map_err(|_| Error::unavailable("The server is stopping. Retry with the same messageId"))?
    }

    fn check(&self, message: &Message) -> Result<(), Error> {
        let id_rule = "must be 1 to 256 characters, with no control characters";
        let rules = [
            (is_id(&message.message_id), "message.messageId", id_rule),
            (message.context_id.as_deref().is_none_or(is_id), "message.contextId", id_rule),
            (
                message.task_id.as_ref().is_none_or(|id| id.len() <= 2048),
                "message.taskId",
                "must be at most 2048 characters",
            ),
            (message.role == Role::User, "message.role", "must be ROLE_USER"),
            ((1..=MAX_PARTS).contains(&message.parts.len()), "message.parts", "must have 1 to 64 parts"),
            (
                message.metadata.as_ref().is_none_or(|json| json.text().len() <= MAX_METADATA_BYTES),
                "message.metadata",
                "must be at most 1 MiB",
            ),
        ];
        let broken = rules.into_iter().filter(|rule| !rule.0);
        let violations: Vec<_> =
            broken.map(|(_, field, rule)| Violation { field: field.into(), description: rule.into() }).collect();
        if !violations.is_empty() {
            return Err(Error::violations(violations));
        }
        let mut parts = message.parts.iter().enumerate();
        parts.try_for_each(|(index, part)| self.agent.uploads.check(part, || format!("message.parts[{index}]")))
    }

    /// The store's unique key finds a retry, so a message that is stored at the first try is never looked up.
    async fn store_once(self: &Arc<Self>, sending: &Sending) -> Result<Follower, Error> {
        let Sending { caller, message, .. } = sending;
        let digest = parts_digest(message);
        for _ in 0..MAX_ATTEMPTS {
            let task = match &message.task_id {
                Some(id) => Some(self.owned(caller, id).await?),
                None => None,
            };
            let named_context = task.as_ref().map(|task| &task.context_id).or(message.context_id.as_ref());
            if message.context_id.as_ref().is_some_and(|given| Some(given) != named_context) {
                return Err(Error::invalid(
                    "message.contextId",
                    "is not the context of this task; leave it out or correct it",
                ));
            }
            let context_id = named_context.cloned().unwrap_or_else(ids::mint);
            let key = message_key(caller, message, &context_id, &digest);
            let attempt = match task {
                Some(task) => Box::pin(self.add_to_task(task, sending, &key)).await,
                None => self.open_task(context_id, sending, &key).await,
            };
            let refusal = match attempt {
                Ok(follower) => return Ok(follower),
                Err(Unstored::Refused(error)) => Some(error),
                Err(Unstored::Raced) => None,
            };
            if let Some(follower) = Box::pin(self.find_retry(sending, &key)).await? {
                return Ok(follower);
            }
            refusal.map_or(Ok(()), Err)?;
        }
        Err(StoreError::Conflict.into())
    }

    async fn find_retry(self: &Arc<Self>, sending: &Sending, key: &MessageKey) -> Result<Option<Follower>, Error> {
        let Some(logged) = self.store.find_message(&key.key).await? else { return Ok(None) };
        let follower = self.follow(&sending.caller, &logged.task_id).await?;
        let (message, task) = (&sending.message, follower.task());
        let same_place = message.task_id.as_ref().is_none_or(|id| *id == task.id)
            && message.context_id.as_ref().is_none_or(|id| *id == task.context_id);
        if logged.digest != key.digest || !same_place {
            return Err(Error::invalid(
                "message.messageId",
                "was already used for a different message; give each message its own",
            ));
        }
        Ok(Some(follower))
    }

    async fn add_to_task(
        self: &Arc<Self>,
        task: Task,
        sending: &Sending,
        key: &MessageKey,
    ) -> Result<Follower, Unstored> {
        let watch = self.hub.watch(&task.id);
        let input = match task.payment.is_some() && crate::payments::is_reply(&sending.message) {
            true => Box::pin(self.judge_reply(&task, sending)).await?,
            false => Input::Message(sending.message.clone(), sending.headers.clone()),
        };
        let mut change = Change::to(task.clone(), clock::now(), &self.rules);
        change.apply(input)?;
        self.add_webhook(&mut change, sending)?;
        let commit = self.commit(change, Some(key), Placement::default()).await?;
        Ok(Follower::sent(Arc::clone(self), watch, task, commit))
    }

    async fn open_task(
        self: &Arc<Self>,
        context_id: String,
        sending: &Sending,
        key: &MessageKey,
    ) -> Result<Follower, Unstored> {
        let Sending { caller, message, headers, .. } = sending;
        let named = message.context_id.is_some();
        let (previous, unfinished) =
            if named { self.store.context(&caller.owner, &context_id).await? } else { None }.unzip();
        self.check_context(named && previous.is_none(), unfinished.unwrap_or(0))?;
        if previous.as_ref().is_some_and(Task::closes_context) {
            return Err(Error::unsupported(
                "This context is closed, because work in it was not paid for. Start a new one",
            )
            .into());
        }
        let previous_home = previous.as_ref().and_then(|task| task.home.clone());
        let mut opening = Opening {
            id: ids::mint(),
            chosen_context: named && previous.is_none(),
            context_id,
            caller: caller.clone(),
            headers: headers.clone(),
            queued: unfinished.is_some_and(|count| count > 0),
            previous,
            ..Opening::default()
        };
        if let Some(payments) = &self.payments {
            Box::pin(self.price(payments, &mut opening, sending)).await?;
        }
        let watch = self.hub.watch(&opening.id);
        let mut change = Change::open(opening, message.clone(), clock::now(), &self.rules);
        self.add_webhook(&mut change, sending)?;
        let commit = self
            .commit(change, Some(key), Placement { previous_home: previous_home.as_deref(), cleared: false })
            .await?;
        let before = Task { id: commit.task.id.clone(), context_id: commit.task.context_id.clone(), ..Task::default() };
        Ok(Follower::sent(Arc::clone(self), watch, before, commit))
    }

    fn add_webhook(&self, change: &mut Change<'_>, sending: &Sending) -> Result<(), Error> {
        let Some((config, v03)) = &sending.webhook else { return Ok(()) };
        // Clients repeat their configuration with each message, which must not add it each time.
        let id = if config.id.is_empty() { ids::digest([&config.url]) } else { config.id.clone() };
        let config = PushConfig { id, task_id: change.task.id.clone(), ..config.clone() };
        change.apply(Input::Webhook(self.webhook_edit(&sending.caller, config, *v03)?))
    }

    fn check_context(&self, unknown: bool, unfinished: i64) -> Result<(), Error> {
        let contexts = &self.spec.contexts;
        if unknown && !contexts.client_chosen_ids {
            return Err(Error::invalid("message.contextId", "no such context; leave it out to start a new one"));
        }
        match contexts.when_busy {
            WhenBusy::Refuse if unfinished > 0 => Err(Error::unsupported(
                "This context has an unfinished task. Continue it with its taskId, wait for it, or start another context",
            )),
            WhenBusy::Queue if unfinished >= MAX_QUEUE => Err(Error::unsupported(format!(
                "This context already has {MAX_QUEUE} unfinished tasks. Wait for some to finish"
            ))),
            _ => Ok(()),
        }
    }
}

/// Anonymous callers share one owner, so their key also takes what only the first sender could know.
fn message_key(caller: &Caller, message: &Message, context_id: &str, digest: &str) -> MessageKey {
    let private = if caller.is_anonymous() { [context_id, digest] } else { ["", ""] };
    MessageKey {
        key: ids::digest([&*caller.owner, &*message.message_id].into_iter().chain(private)),
        digest: digest.into(),
    }
}

fn parts_digest(message: &Message) -> String {
    use std::borrow::Cow;
    ids::digest(message.parts.iter().flat_map(|part| {
        let (kind, content): (&str, Cow<'_, [u8]>) = match &part.content {
            Content::Text(text) => ("text", text.as_bytes().into()),
            Content::Raw(raw) => ("raw", raw.as_bytes().into()),
            Content::Url(url) => ("url", url.as_bytes().into()),
            // Protobuf clients write an object's keys in a new order on each try.
            Content::Data(data) if data.text().len() <= MAX_METADATA_BYTES => (
                "data",
                data.parse::<serde_json::Value>()
                    .map_or(data.text().as_bytes().into(), |value| a2a_wire::to_vec(&value).into()),
            ),
            Content::Data(data) => ("data", data.text().as_bytes().into()),
        };
        let labels = [part.filename.as_deref(), part.media_type.as_deref()]
            .map(|label| label.unwrap_or_default().as_bytes().into());
        [kind.as_bytes().into(), content].into_iter().chain(labels)
    }))
}
