//! Publishes agents that set `registry`: the DNS [`proof`] of the domain, and the [`listing`].
//!
//! This is a controller of its own, with its own watch and field manager, so that a slow registry or DNS server
//! never holds up a rollout or `Ready`. It contacts only what the administrator's [`Policy`] allows.

mod cluster;
mod finding;
mod listing;
mod pace;
mod policy;
mod proof;
mod reconcile;
mod status;
mod web;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt};
use kube::runtime::controller::{Action, Config};
use kube::runtime::reflector::{self, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;

pub use self::policy::Policy;
pub use self::status::RegistryStatus;
use crate::A2AAgent;
use crate::metrics::Metrics;

const CONCURRENT_RECONCILES: u16 = 16;
const RETRY: Duration = Duration::from_secs(3);

struct Context {
    client: Client,
    policy: Policy,
    metrics: Arc<Metrics>,
    web: web::Clients,
    pauses: listing::Pauses,
    /// The agents of each watched namespace.
    agents: Vec<Store<A2AAgent>>,
    /// Those of `agents` whose first list is not in yet.
    unlisted: Mutex<BTreeSet<usize>>,
    /// By uid. Losing it costs only an early check.
    schedules: Mutex<BTreeMap<String, reconcile::Schedule>>,
}

/// Publishes the agents of `namespaces`, or of all when there are none, until dropped.
pub async fn run(client: Client, policy: Policy, namespaces: &[String], metrics: Arc<Metrics>) -> anyhow::Result<()> {
    let watched = namespaces.iter().map(|namespace| Api::<A2AAgent>::namespaced(client.clone(), namespace));
    let apis: Vec<_> = watched.chain(namespaces.is_empty().then(|| Api::all(client.clone()))).collect();
    let (agents, writers): (Vec<_>, Vec<_>) = apis.iter().map(|_| reflector::store()).unzip();
    let context = Arc::new(Context {
        client,
        policy,
        metrics,
        web: Default::default(),
        pauses: Default::default(),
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

fn uid(agent: &A2AAgent) -> String {
    agent.uid().unwrap_or_default()
}

/// Whether there may be anything to do or to undo.
fn is_involved(agent: &A2AAgent) -> bool {
    agent.may_set("registry")
        || agent.status.registry.is_some()
        || cluster::is_held(agent)
        || finding::CONDITIONS.iter().any(|kind| agent.status.condition(kind).is_some())
}

/// Most agents are not published, and of those only the name is kept.
fn shrink(agent: &mut A2AAgent) {
    agent.metadata.managed_fields = None;
    agent.metadata.labels = None;
    agent.metadata.annotations = None;
    if !is_involved(agent) {
        agent.keep_only_metadata();
    }
}
