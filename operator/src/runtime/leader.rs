//! Leader election on a Lease. Every write is conditional on the version read, so two replicas never both win.
//!
//! Expiry is measured on this replica's own clock, from when it last saw the Lease change, so clock skew
//! between nodes does not matter.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

const LEASE_SECONDS: u16 = 15;
/// A leader that cannot renew stops this long after its last renewal, well before anyone may take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease's last version, and when it was first seen.
    seen: (Option<String>, Instant),
    renewed: Instant,
}

impl Election {
    pub fn new(client: Client, name: String, identity: String) -> Self {
        let now = Instant::now();
        Self { leases: Api::default_namespaced(client), name, identity, seen: (None, now), renewed: now }
    }

    /// Returns once this replica leads.
    pub async fn win(&mut self) {
        loop {
            match timeout(RENEW_DEADLINE, self.claim()).await {
                Ok(Ok(true)) => return,
                Ok(Ok(false)) => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot take the lease"),
                Err(_) => tracing::warn!("the API server did not answer for the lease"),
            }
            sleep(RETRY).await;
        }
    }

    /// Renews the lease, and returns once it is lost.
    pub async fn hold(&mut self) {
        loop {
            let deadline = self.renewed + RENEW_DEADLINE;
            let renewal = async {
                sleep(RETRY).await;
                self.claim().await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the lease"),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Frees the lease, so that a standby need not wait for it to expire.
    pub async fn resign(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(&self.name).await?;
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.take().is_some_and(|holder| holder == self.identity) {
            self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }

    /// Takes or renews the lease. False means that another replica holds it.
    async fn claim(&mut self) -> kube::Result<bool> {
        let began = Instant::now();
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
        let mut lease = self.leases.get_opt(&self.name).await?.unwrap_or(Lease { metadata, spec: None });
        if lease.metadata.resource_version != self.seen.0 {
            self.seen = (lease.metadata.resource_version.clone(), Instant::now());
        }
        let now = Some(MicroTime(Timestamp::now()));
        let mut spec = lease.spec.take().unwrap_or_default();
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            let held = spec.holder_identity.is_some_and(|holder| !holder.is_empty());
            if held && self.seen.1.elapsed() < Duration::from_secs(LEASE_SECONDS.into()) {
                return Ok(false);
            }
            spec = LeaseSpec {
                holder_identity: Some(self.identity.clone()),
                acquire_time: now.clone(),
                lease_duration_seconds: Some(LEASE_SECONDS.into()),
                lease_transitions: Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1))),
                ..Default::default()
            };
        }
        lease.spec = Some(LeaseSpec { renew_time: now, ..spec });
        match lease.metadata.resource_version {
            Some(_) => self.leases.replace(&self.name, &PostParams::default(), &lease).await?,
            None => self.leases.create(&PostParams::default(), &lease).await?,
        };
        self.renewed = began;
        Ok(true)
    }
}

/// The holder of the lease, once it has been seen to renew it. Waits long enough for a standby to take over.
pub async fn active_leader(client: Client, name: &str) -> kube::Result<Option<String>> {
    let leases: Api<Lease> = Api::default_namespaced(client);
    let read = async || leases.get_opt(name).await.map(|lease| lease.and_then(|lease| lease.spec).unwrap_or_default());
    let (first, began) = (read().await?, Instant::now());
    while began.elapsed() < 2 * Duration::from_secs(LEASE_SECONDS.into()) {
        sleep(RETRY).await;
        let spec = read().await?;
        if spec.renew_time != first.renew_time {
            return Ok(spec.holder_identity);
        }
    }
    Ok(None)
}
