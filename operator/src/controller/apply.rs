//! The apply stage: writes only the children that differ, and never touches an object of someone else's.

use std::sync::Arc;

use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde_json::json;

use super::Context;
use super::cache::{Key, Live};
use crate::A2AAgent;
use crate::build::{Child, Kind};
use crate::names::{APPLIED_ANNOTATION, MANAGER, short_digest};
use crate::status::{Cause, Reason};

pub enum Change {
    Write { child: Child, existing: Option<Arc<Live>> },
    Delete { kind: Kind, uid: Option<String> },
}

/// Why the children cannot be made to match.
pub enum Blocked {
    /// Something that the agent's owner can fix.
    By(Cause),
    Api(kube::Error),
}

impl From<kube::Error> for Blocked {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

fn key(agent: &A2AAgent, kind: Kind) -> Key {
    (agent.namespace().unwrap_or_default(), kind.name_for(&agent.name_any()))
}

fn api(context: &Context, kind: Kind, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(context.client.clone(), namespace, &kind.resource())
}

/// The claim has no owner, nor has a child restored from a backup, so the operator's own marks count too.
fn belongs_to(agent: &A2AAgent, live: &Live) -> bool {
    match &live.controller {
        Some(_) => live.controller == agent.metadata.uid,
        None => live.agent == agent.metadata.name,
    }
}

/// The agent's own child of a kind, as last seen.
pub fn cached(context: &Context, agent: &A2AAgent, kind: Kind) -> Option<Arc<Live>> {
    context.children.get(&kind)?.get(&key(agent, kind)).filter(|live| belongs_to(agent, live))
}

/// What has to change. Every name is checked before anything is written, so no Pod mounts a stranger's object.
pub async fn plan(context: &Context, agent: &A2AAgent, children: Vec<Child>) -> Result<Vec<Change>, Blocked> {
    let unwanted = Kind::ALL.iter().filter(|kind| !kind.outlives_agent() && children.iter().all(|c| c.kind != **kind));
    let unwanted = unwanted.filter_map(|kind| Some((*kind, cached(context, agent, *kind).filter(|l| !l.deleting)?)));
    let deletions: Vec<_> = unwanted.map(|(kind, live)| Change::Delete { kind, uid: live.uid.clone() }).collect();
    let mut changes = Vec::new();
    for mut child in children {
        if !child.kind.outlives_agent() {
            child.extend(json!({"metadata": {"ownerReferences": [agent.controller_owner_ref(&())]}}));
        }
        let digest = short_digest(child.object.to_string().as_bytes());
        child.extend(json!({"metadata": {"annotations": {APPLIED_ANNOTATION: digest}}}));
        let existing = find(context, agent, child.kind).await?;
        let matches = |live: &Arc<Live>| live.applied_digest == Some(digest) && live.owned_fields.cover(&child.object);
        if !existing.as_ref().is_some_and(matches) {
            changes.push(Change::Write { child, existing });
        }
    }
    changes.extend(deletions);
    Ok(changes)
}

async fn find(context: &Context, agent: &A2AAgent, kind: Kind) -> Result<Option<Arc<Live>>, Blocked> {
    if let Some(live) = cached(context, agent, kind) {
        return Ok(Some(live));
    }
    // The watches see only labelled objects, so the name may still be taken.
    let (namespace, name) = key(agent, kind);
    let Some(live) = api(context, kind, &namespace).get_opt(&name).await?.map(Live::from) else { return Ok(None) };
    if belongs_to(agent, &live) {
        return Ok(Some(live.into()));
    }
    let kind = kind.resource().kind;
    let message =
        format!("{kind} {name} exists and does not belong to this A2AAgent; delete it or rename the A2AAgent");
    Err(Blocked::By(Cause::new(Reason::NameConflict, message)))
}

/// Makes the changes in order. Returns a refused edit of the claim, which is no reason to hold back the rest.
pub async fn execute(context: &Context, agent: &A2AAgent, changes: Vec<Change>) -> Result<Option<Cause>, Blocked> {
    let mut claim_refusal = None;
    for change in changes {
        match change {
            Change::Delete { kind, uid } => delete(context, agent, kind, uid).await?,
            Change::Write { child, existing } => {
                let kind = child.kind;
                match write(context, agent, child, existing.as_deref()).await {
                    Err(kube::Error::Api(status)) if kind == Kind::HttpRoute && status.is_not_found() => {
                        let message = "the cluster has no HTTPRoute v1; install the Gateway API's CRDs, or use spec.expose.ingress";
                        return Err(Blocked::By(Cause::new(Reason::GatewayApiMissing, message)));
                    }
                    Err(kube::Error::Api(status)) if is_refusal(status.code) => {
                        let message = format!("the {} was refused: {}", kind.resource().kind, status.message);
                        if kind != Kind::Claim || existing.is_none() {
                            return Err(Blocked::By(Cause::new(Reason::ApplyRefused, message)));
                        }
                        claim_refusal = Some(Cause::new(Reason::ClaimEditRefused, message));
                    }
                    result => result?,
                }
            }
        }
    }
    Ok(claim_refusal)
}

/// Validation, admission and quota. An apply that does not fit the kind's schema is answered with 500.
fn is_refusal(code: u16) -> bool {
    matches!(code, 400 | 403 | 413 | 422 | 500)
}

async fn write(context: &Context, agent: &A2AAgent, mut child: Child, existing: Option<&Live>) -> kube::Result<()> {
    let key = key(agent, child.kind);
    let mut params = PatchParams::apply(MANAGER);
    if let Some(live) = existing {
        // The uid keeps a forced apply off an object that replaced ours a moment ago.
        child.extend(json!({"metadata": {"uid": live.uid}}));
        params = params.force();
    }
    let kind = child.kind.resource().kind;
    context.count_write(&kind);
    let applied = api(context, child.kind, &key.0).patch(&key.1, &params, &Patch::Apply(&child.object)).await?;
    tracing::info!(kind, name = key.1, "applied");
    // The next reconcile may come before the watch reports this write.
    let applied = Live::from(applied);
    // Or after it has reported this write and more, which must not be undone.
    let caught_up = |live: Arc<Live>| {
        let same = (&live.uid, &live.applied_digest, &live.owned_fields)
            == (&applied.uid, &applied.applied_digest, &applied.owned_fields);
        same && live.progress.generation >= applied.progress.generation
    };
    if let Some(cache) = context.children.get(&child.kind).filter(|cache| !cache.get(&key).is_some_and(caught_up)) {
        cache.insert(key, applied);
    }
    Ok(())
}

async fn delete(context: &Context, agent: &A2AAgent, kind: Kind, uid: Option<String>) -> kube::Result<()> {
    let key = key(agent, kind);
    let params =
        DeleteParams { preconditions: Some(Preconditions { uid, resource_version: None }), ..Default::default() };
    context.count_write(&kind.resource().kind);
    match api(context, kind, &key.0).delete(&key.1, &params).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => {}
        result => drop(result?),
    }
    tracing::info!(kind = kind.resource().kind, name = key.1, "deleted");
    context.children.get(&kind).inspect(|cache| cache.remove(&key));
    Ok(())
}
