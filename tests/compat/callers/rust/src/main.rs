//! Usage: compat-rust-client ORIGIN KEY TURN...
//! Prints a line of JSON for each turn, as ../driver.py describes.

use std::sync::Arc;

use a2a::{Message, Part, Role, SendMessageRequest, SendMessageResponse, Task, TaskState};
use a2a_client::A2AClientFactory;
use a2a_client::agent_card::AgentCardResolver;
use a2a_client::auth::AuthInterceptor;
use anyhow::bail;
use serde_json::json;

fn shown(task: &Task) -> String {
    let status = task.status.message.iter().flat_map(|message| &message.parts);
    let artifacts = task.artifacts.iter().flatten().flat_map(|artifact| &artifact.parts);
    status.chain(artifacts).filter_map(Part::as_text).collect()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [origin, key, turns @ ..] = &arguments[..] else { bail!("give an origin, a key and the turns") };
    let card = AgentCardResolver::new(None).resolve(origin).await?;
    let factory = A2AClientFactory::builder().with_interceptor(Arc::new(AuthInterceptor::custom("X-API-Key", key)));
    let client = factory.build().create_from_card(&card).await?;

    let mut previous: Option<Task> = None;
    for turn in turns {
        let mut message = Message::new(Role::User, vec![Part::text(turn)]);
        if let Some(task) = &previous {
            message.context_id = Some(task.context_id.clone());
            message.task_id = (task.status.state == TaskState::InputRequired).then(|| task.id.clone());
        }
        let request = SendMessageRequest { message, configuration: None, metadata: None, tenant: None };
        match client.send_message(&request).await {
            Ok(SendMessageResponse::Task(task)) => println!("{}", json!({"text": shown(previous.insert(task))})),
            Ok(SendMessageResponse::Message(message)) => println!("{}", json!({"text": message.text()})),
            Err(error) => println!("{}", json!({"raised": error.to_string()})),
        }
    }
    Ok(())
}
