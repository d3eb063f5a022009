//! Publishes agents that set `registry`: the DNS [`proof`] of the domain, and the [`listing`].
//!
//! This is a controller of its own, with its own watch and field manager, so that a slow registry or DNS server
//! never holds up a rollout or `Ready`. It contacts only what the administrator's [`Policy`] allows.

mod backoff;
mod context;
mod dns;
mod http;
mod listing;
mod policy;
mod proof;
mod reconcile;
mod record;
pub mod registry_reply;
mod status_writer;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt};
use kube::runtime::controller::{Action, Config};
use kube::runtime::{Controller, WatchStreamExt, reflector, watcher};
use kube::{Api, Client};
use parking_lot::Mutex;

use self::context::Context;
pub use self::policy::Policy;
use self::reconcile::{RETRY, needs_reconcile, uid};
use crate::resource::A2AAgent;
use crate::runtime::metrics::Metrics;

const CONCURRENT_RECONCILES: u16 = 16;

/// Publishes the agents of `namespaces`, or of all when there are none, until dropped.
pub async fn run(client: Client, policy: Policy, namespaces: &[String], metrics: Arc<Metrics>) -> anyhow::Result<()> {
    let watched = namespaces.iter().map(|namespace| Api::<A2AAgent>::namespaced(client.clone(), namespace));
    let apis: Vec<_> = watched.chain(namespaces.is_empty().then(|| Api::all(client.clone()))).collect();
    let (agents, writers): (Vec<_>, Vec<_>) = apis.iter().map(|_| reflector::store()).unzip();
    let context = Arc::new(Context {
        client,
        policy,
        metrics,
        clients: Default::default(),
        rate_limits: Default::default(),
        unlisted: Mutex::new((0..apis.len()).collect()),
        schedules: Default::default(),
        agents,
    });
    let controllers = apis.into_iter().zip(writers).enumerate().map(|(index, (api, writer))| {
        let (store, on_event) = (writer.as_reader(), context.clone());
        let agents = watcher(api, watcher::Config::default().page_size(25))
            .default_backoff()
            .modify(shrink)
            .reflect(writer)
            .inspect_ok(move |event| match event {
                watcher::Event::Delete(agent) => drop(on_event.schedules.lock().remove(&uid(agent))),
                watcher::Event::InitDone => drop(on_event.unlisted.lock().remove(&index)),
                _ => {}
            })
            .inspect_err(|error| tracing::warn!(%error, "the watch for publishing failed, and will be tried again"))
            .applied_objects();
        Controller::for_stream(agents, store)
            .with_config(Config::default().concurrency(CONCURRENT_RECONCILES).debounce(Duration::from_millis(200)))
            .run(reconcile::reconcile, |_, _, _| Action::requeue(RETRY), context.clone())
            .for_each(async |_| {})
    });
    join_all(controllers).await;
    anyhow::bail!("publishing stopped")
}

/// Keeps the cache small. Most agents are not published, and need only their name.
fn shrink(agent: &mut A2AAgent) {
    agent.metadata.managed_fields = None;
    agent.metadata.labels = None;
    agent.metadata.annotations = None;
    if !needs_reconcile(agent) {
        agent.keep_only_metadata();
    }
}
