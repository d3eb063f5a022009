//! The four methods on a task's push notification configs.

use std::sync::Arc;

use super::call::WebhookParams;
use super::dispatch::required;
use super::reply::Answer;
use super::{Api, Version};
use crate::caller::Caller;
use crate::tasks::Tasks;
use a2a_wire::{Error, ErrorKind, PushConfig};

impl Api {
    /// Asked before any check of the parameters, so that a caller learns first that none would do.
    fn pushing_tasks(&self) -> Result<&Arc<Tasks>, Error> {
        let tasks = self.tasks()?;
        tasks.check_push_enabled().map(|()| tasks)
    }

    pub(super) async fn set_webhook(
        &self,
        caller: &Caller,
        config: PushConfig,
        version: Version,
    ) -> Result<Answer, Error> {
        let tasks = self.pushing_tasks()?;
        if config.task_id.is_empty() {
            return Err(Error::invalid("taskId", "is required"));
        }
        tasks.set_webhook(caller, config, version == Version::V03).await.map(Answer::Webhook)
    }

    pub(super) async fn get_webhook(
        &self,
        caller: &Caller,
        params: WebhookParams,
        version: Version,
    ) -> Result<Answer, Error> {
        let tasks = self.pushing_tasks()?;
        let task_id = required("taskId", &params.task_id)?;
        if params.id.is_none() && version == Version::V03 {
            let first = tasks.webhooks(caller, task_id).await?.into_iter().next();
            let none = || Error::new(ErrorKind::TaskNotFound, "This task has no push notification config");
            return first.map(Answer::Webhook).ok_or_else(none);
        }
        tasks.webhook(caller, task_id, required("id", &params.id)?).await.map(Answer::Webhook)
    }

    /// Pages go by id, and a page's token is its last id.
    pub(super) async fn list_webhooks(&self, caller: &Caller, params: WebhookParams) -> Result<Answer, Error> {
        let tasks = self.pushing_tasks()?;
        let size = usize::try_from(params.page_size.unwrap_or(0));
        let size = size.map_err(|_| Error::invalid("pageSize", "must not be negative"))?;
        let mut configs = tasks.webhooks(caller, required("taskId", &params.task_id)?).await?;
        configs.retain(|config| params.page_token.as_ref().is_none_or(|last| config.id > *last));
        configs.sort_by(|a, b| a.id.cmp(&b.id));
        let mut next_page_token = String::new();
        if (1..configs.len()).contains(&size) {
            configs.truncate(size);
            next_page_token.extend(configs.last().map(|last| last.id.as_str()));
        }
        Ok(Answer::Webhooks { configs, next_page_token })
    }

    pub(super) async fn delete_webhook(&self, caller: &Caller, params: WebhookParams) -> Result<Answer, Error> {
        let tasks = self.pushing_tasks()?;
        let (task_id, id) = (required("taskId", &params.task_id)?, required("id", &params.id)?);
        tasks.delete_webhook(caller, task_id, id).await.map(|()| Answer::Deleted {})
    }
}
