//! A caller's requests about their task's webhooks.

use super::Tasks;
use crate::caller::Caller;
use crate::ids;
use crate::machine::{Input, WebhookEdit};
use a2a_wire::{Error, ErrorKind, PushConfig};

const LONGEST_FIELD: usize = 4096;

impl Tasks {
    pub fn check_push_enabled(&self) -> Result<(), Error> {
        let off = || Error::new(ErrorKind::PushNotSupported, "This agent sends no push notifications");
        self.spec.push_notifications.enabled.then_some(()).ok_or_else(off)
    }

    /// Checks a webhook, and gives it an id if it has none.
    pub(super) fn webhook_edit(
        &self,
        caller: &Caller,
        mut config: PushConfig,
        v03: bool,
    ) -> Result<WebhookEdit, Error> {
        self.check_push_enabled()?;
        if config.id.is_empty() {
            config.id = ids::mint();
        } else if !ids::is_valid(&config.id) {
            return Err(Error::invalid("id", "must be at most 256 characters, with no control characters"));
        }
        let url = url::Url::parse(&config.url).ok().filter(|_| config.url.len() <= LONGEST_FIELD);
        let url =
            url.ok_or_else(|| Error::invalid("url", "must be an http or https URL of at most 4096 characters"))?;
        self.webhook_guard.check(&url).map_err(|why| Error::invalid("url", format!("cannot be used: {why}")))?;
        let (scheme, credentials) =
            config.authentication.as_ref().map(|given| (&given.scheme, given.credentials.as_ref())).unzip();
        for (field, value) in [
            ("token", config.token.as_ref()),
            ("authentication.scheme", scheme),
            ("authentication.credentials", credentials.flatten()),
        ] {
            if !value.is_none_or(|value| {
                (1..=LONGEST_FIELD).contains(&value.len()) && value.bytes().all(|byte| (b' '..=b'~').contains(&byte))
            }) {
                return Err(Error::invalid(field, "must be 1 to 4096 printable ASCII characters"));
            }
        }
        // Anonymous callers share one owner, so they are told apart by where their webhooks are.
        let group = ids::digest([&caller.owner, url.host_str().filter(|_| caller.is_anonymous()).unwrap_or_default()]);
        let lane = format!("{group} {}", ids::digest([&caller.owner, &url.origin().ascii_serialization()]));
        Ok(WebhookEdit::Set { config, v03, lane })
    }

    /// The webhook gets the events from now on. One with the same id is replaced.
    pub async fn set_webhook(&self, caller: &Caller, config: PushConfig, v03: bool) -> Result<PushConfig, Error> {
        self.check_push_enabled()?;
        let task = self.owned(caller, &config.task_id).await?;
        if task.unpaid_bytes().is_some() {
            self.cashier.check_unpaid_room(caller, 0).await?;
        }
        let mut stored = config.clone();
        let edit = self.webhook_edit(caller, config, v03)?;
        if let WebhookEdit::Set { config, .. } = &edit {
            stored.id.clone_from(&config.id);
        }
        self.update(task, Input::Webhook(edit)).await.map(|_| stored)
    }

    pub async fn webhooks(&self, caller: &Caller, task_id: &str) -> Result<Vec<PushConfig>, Error> {
        self.check_push_enabled()?;
        Ok(self.store().webhooks(&*self.owned(caller, task_id).await?).await?)
    }

    pub async fn webhook(&self, caller: &Caller, task_id: &str, id: &str) -> Result<PushConfig, Error> {
        let found = self.webhooks(caller, task_id).await?.into_iter().find(|config| config.id == id);
        found.ok_or_else(|| {
            Error::new(ErrorKind::TaskNotFound, "This task has no push notification config with that id")
        })
    }

    pub async fn delete_webhook(&self, caller: &Caller, task_id: &str, id: &str) -> Result<(), Error> {
        self.check_push_enabled()?;
        let task = self.owned(caller, task_id).await?;
        self.update(task, Input::Webhook(WebhookEdit::Delete(id.into()))).await.map(drop)
    }
}
