//! A task's webhooks. Editing one takes a version of the task, so no event falls between two states of it.

use super::{Change, WebhookEdit};
use a2a_wire::Error;

const MAX_WEBHOOKS: usize = 10;

impl Change<'_> {
    pub(super) fn edit_webhook(&mut self, edit: WebhookEdit) -> Result<(), Error> {
        let ids = &mut self.task.webhooks;
        match &edit {
            WebhookEdit::Set { config, .. } if ids.contains(&config.id) => {}
            WebhookEdit::Set { .. } if ids.len() >= MAX_WEBHOOKS => {
                return Err(Error::invalid(
                    "taskId",
                    format!("this task already has {MAX_WEBHOOKS} webhooks; delete one first"),
                ));
            }
            WebhookEdit::Set { config, .. } => ids.push(config.id.clone()),
            WebhookEdit::Delete(id) if ids.contains(id) => ids.retain(|known| known != id),
            WebhookEdit::Delete(_) => return Ok(()),
        }
        self.webhook = Some(edit);
        Ok(())
    }
}
