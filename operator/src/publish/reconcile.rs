//! One pass over an agent: the proof, then the listing, each when it is due.

use std::sync::Arc;
use std::time::Duration;

use a2a_spec::Manifest;
use anyhow::Context as _;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::Action;
use kube::{Api, ResourceExt};
use tracing::Instrument;

use super::cluster::{Draft, is_held};
use super::finding::{Finding, LISTED, RECORD_PUBLISHED, Reason, VERIFIED};
use super::listing::{self, Lister};
use super::pace::Pace;
use super::proof::{self, Provider, Resolvers};
use super::status::Record;
use super::web::Web;
use super::{Context, RETRY, is_involved, uid};
use crate::A2AAgent;
use crate::status::READY;

/// When each of an agent's checks is next due.
#[derive(Clone, Default)]
pub struct Schedule {
    /// The generation and readiness that it was made for.
    made_for: (Option<i64>, bool),
    proof: Pace,
    listing: listing::Schedule,
}

pub async fn reconcile(cached: Arc<A2AAgent>, context: Arc<Context>) -> kube::Result<Action> {
    if !is_involved(&cached) {
        return Ok(Action::await_change());
    }
    // An agent of another namespace may share the record.
    if !context.unlisted.lock().is_empty() {
        return Ok(Action::requeue(RETRY));
    }
    let span = tracing::info_span!("publish", namespace = cached.namespace(), agent = cached.name_any());
    let pass = async {
        let result = match Draft::read(&context, &cached).await {
            Ok(Some(draft)) if draft.agent.metadata.deletion_timestamp.is_some() => finalize(&context, draft).await,
            Ok(Some(draft)) => publish(&context, draft).await,
            gone => gone.map(|_| None),
        };
        match &result {
            Err(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {}
            Err(error) => tracing::warn!(%error, "publishing failed, and will be tried again"),
            Ok(_) => {}
        }
        result
    };
    Ok(pass.instrument(span).await?.map_or_else(Action::await_change, Action::requeue))
}

/// Returns the time until the next check, if there is one.
async fn publish(context: &Context, mut draft: Draft<'_>) -> kube::Result<Option<Duration>> {
    let Some(manifest) = draft.agent.manifest().ok().filter(|_| !draft.agent.is_paused()) else { return Ok(None) };
    let (uid, generation) = (uid(&draft.agent), draft.agent.metadata.generation);
    let ready = draft.agent.status.condition(READY);
    let ready = ready.is_some_and(|ready| ready.status == "True" && ready.observed_generation == generation);
    let mut schedule = context.schedules.lock().get(&uid).cloned().unwrap_or_default();
    if schedule.made_for != (generation, ready) {
        schedule =
            Schedule { made_for: (generation, ready), proof: Pace::default(), listing: schedule.listing.hurried() };
    }

    let interval = context.policy.check_interval();
    if schedule.proof.is_due() {
        let finding = prove(context, &mut draft, &manifest).await?;
        match finding.as_ref().is_none_or(|finding| finding.holds == Some(true)) {
            true => schedule.proof.settle(interval),
            false => schedule.proof.back_off(interval, 1),
        }
        draft.set(RECORD_PUBLISHED, finding.as_ref());
        draft.save().await?;
        draft.hold(draft.status.managed_record.is_some()).await?;
    }
    let next_listing = list(context, &mut draft, &manifest, ready, &mut schedule.listing).await?;
    let next = schedule.proof.remaining().min(next_listing.unwrap_or(interval));
    // Kept even if the status cannot be saved, or each retry would call the registry.
    context.schedules.lock().insert(uid, schedule);
    draft.save().await?;
    Ok((manifest.spec.registry.is_some() || draft.status.managed_record.is_some()).then_some(next))
}

/// Brings DNS in line with the spec, and returns what the resolvers then say.
async fn prove(context: &Context, draft: &mut Draft<'_>, manifest: &Manifest) -> kube::Result<Option<Finding>> {
    let wanted = context.policy.record(manifest);
    draft.status.record = wanted.clone().and_then(Result::ok);
    if let Some(old) = draft.status.managed_record.clone().filter(|old| Some(old) != draft.status.record.as_ref()) {
        if let Err(failure) = release(context, draft, &old).await {
            return Ok(Some(Finding::no(failure.reason, format!("cannot remove {old}: {}", failure.message))));
        }
        draft.status.managed_record = None;
    }
    let Some(Ok(record)) = wanted else { return Ok(wanted.and_then(Result::err)) };

    let provider = Provider::of(context, &record);
    let written = match provider.lacks(&record).await {
        Ok(true) => {
            // Noted first, so that no crash or deletion can leave a record that nobody knows of.
            draft.hold(true).await?;
            draft.status.managed_record = Some(record.clone());
            draft.save().await?;
            provider.add(&record).await
        }
        // A record that someone else added is used, and never removed.
        Ok(false) => {
            if draft.status.managed_record.is_none() && is_managed_for_another(context, &draft.agent, &record) {
                draft.hold(true).await?;
                draft.status.managed_record = Some(record.clone());
            }
            Ok(())
        }
        Err(failure) => Err(failure),
    };
    let missing = written.err().unwrap_or_else(|| provider.why_missing(&record));
    Ok(Some(proof::check(&Resolvers(context.policy.resolvers.clone()), &record, missing).await))
}

/// Whether another agent both manages the record and still wants it. Two that let go at once both remove it.
fn is_managed_for_another(context: &Context, agent: &A2AAgent, record: &Record) -> bool {
    let manages = |other: &A2AAgent| {
        other.status.registry.as_ref().is_some_and(|status| status.managed_record.as_ref() == Some(record))
    };
    let wants =
        |manifest: Manifest| context.policy.record(&manifest).is_some_and(|wanted| wanted.as_ref() == Ok(record));
    context.agents.iter().flat_map(|store| store.state()).any(|other| {
        let stays = other.metadata.uid != agent.metadata.uid && other.metadata.deletion_timestamp.is_none();
        stays && manages(&other) && other.manifest().ok().is_none_or(wants)
    })
}

async fn release(context: &Context, draft: &Draft<'_>, record: &Record) -> Result<(), Finding> {
    if is_managed_for_another(context, &draft.agent, record) {
        return Ok(());
    }
    match Provider::of(context, record) {
        Provider::Manual => leave_behind(draft, record, "the chart no longer has a provider for its zone").await,
        provider => provider.remove(record).await?,
    }
    Ok(())
}

async fn leave_behind(draft: &Draft<'_>, record: &Record, why: &str) {
    draft.warn("RecordLeftBehind", format!("remove {record} by hand: {why}")).await;
}

async fn finalize(context: &Context, mut draft: Draft<'_>) -> kube::Result<Option<Duration>> {
    if let Some(record) = draft.status.managed_record.clone().filter(|_| is_held(&draft.agent))
        && let Err(failure) = release(context, &draft, &record).await
    {
        let since = draft.agent.metadata.deletion_timestamp.as_ref().map(|time| time.0).unwrap_or_default();
        let waited = Timestamp::now().duration_since(since).try_into().unwrap_or_default();
        if let Some(left) = context.policy.removal_timeout().checked_sub(waited) {
            let message = format!("deletion waits to remove {record}: {}", failure.message);
            draft.set(RECORD_PUBLISHED, Some(&Finding::unknown(failure.reason, message)));
            draft.save().await?;
            return Ok(Some(left.min(context.policy.check_interval() / 4)));
        }
        leave_behind(&draft, &record, &failure.message).await;
    }
    draft.hold(false).await.map(|()| None)
}

async fn list(
    context: &Context,
    draft: &mut Draft<'_>,
    manifest: &Manifest,
    ready: bool,
    schedule: &mut listing::Schedule,
) -> kube::Result<Option<Duration>> {
    let Some(target) = context.policy.target(manifest) else {
        draft.status.listing = None;
        *schedule = Default::default();
        draft.set(LISTED, None);
        draft.set(VERIFIED, None);
        return Ok(None);
    };
    let (outcome, next) = match (target, web(context).await?) {
        (Ok(target), Ok(web)) => {
            let interval = context.policy.check_interval();
            let lister = Lister { web: &web, pauses: &context.pauses, target: &target, interval };
            let outcome = lister.advance(ready, draft.status.listing.get_or_insert_default(), schedule).await;
            (outcome, Some(schedule.remaining()))
        }
        (Ok(_), Err(error)) => (Some(Finding::unknown(Reason::CardUnreachable, format!("{error:#}")).into()), None),
        (Err(refusal), _) => (Some(refusal.into()), None),
    };
    if next.is_none() {
        // These conditions did not come from the schedule's checks, which have to replace them as soon as they can.
        *schedule = Default::default();
    }
    if let Some(outcome) = outcome {
        draft.set(LISTED, Some(&outcome.listed));
        draft.set(VERIFIED, Some(&outcome.verified));
    }
    Ok(next)
}

/// The inner error is a mistake in the chart's values.
async fn web(context: &Context) -> kube::Result<anyhow::Result<Web>> {
    let name = &context.policy.ca_config_map;
    let roots = if name.is_empty() {
        Some(String::new())
    } else {
        let found = Api::<ConfigMap>::default_namespaced(context.client.clone()).get_opt(name).await?;
        found.and_then(|map| map.data?.remove("ca.crt"))
    };
    let roots = roots.with_context(|| format!("there is no ConfigMap {name} with ca.crt (publish.caConfigMap)"));
    Ok(roots.and_then(|roots| context.web.get(roots, &context.policy.resolvers)))
}
