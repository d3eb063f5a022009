//! Slows down wrong credentials. An address may be a proxy's, so a right credential is never refused for its address.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::{HeaderMap, HeaderName};
use quick_cache::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

const FAILURES_PER_SECOND: NonZeroU32 = NonZeroU32::new(5).unwrap();
const FAILURE_BURST: NonZeroU32 = NonZeroU32::new(100).unwrap();
const DELAY: Duration = Duration::from_secs(1);

/// Signatures being verified and calls to an `external` service, for credentials that are not known to be good.
const CHECKS_PER_ADDRESS: usize = 16;
const CHECKS_IN_ALL: usize = 64;
/// One HTTP/2 connection carries many requests, so `maxConnections` does not bound the memory of those that wait.
const WAITING_PER_ADDRESS: usize = 1024;
const WAITING_IN_ALL: usize = 2048;
const DELAYED_IN_ALL: usize = 2048;

const ADDRESSES_KEPT: usize = 4096;
const CREDENTIALS_KEPT: usize = 8192;

pub struct Throttle {
    /// The headers that the costly checks read.
    headers: Vec<HeaderName>,
    /// Digests of credentials that passed their last check. They are checked again each time, but need not wait.
    good: Cache<String, ()>,
    sources: Cache<IpAddr, Arc<Source>>,
    checks: Semaphore,
    waiting: Semaphore,
    delayed: Semaphore,
}

struct Source {
    failures: DefaultDirectRateLimiter,
    checks: Arc<Semaphore>,
    waiting: Semaphore,
}

/// One request's way through the strategies.
pub struct Attempt<'a> {
    throttle: &'a Throttle,
    address: IpAddr,
    pub headers: &'a HeaderMap,
    /// Set by the first costly check.
    digest: Option<String>,
}

/// Held during a costly check.
pub struct Turn<'a> {
    _permits: Option<(OwnedSemaphorePermit, SemaphorePermit<'a>)>,
}

impl Throttle {
    pub fn new(headers: Vec<HeaderName>) -> Self {
        Self {
            headers,
            good: Cache::new(CREDENTIALS_KEPT),
            sources: Cache::new(ADDRESSES_KEPT),
            checks: Semaphore::new(CHECKS_IN_ALL),
            waiting: Semaphore::new(WAITING_IN_ALL),
            delayed: Semaphore::new(DELAYED_IN_ALL),
        }
    }

    pub fn attempt<'a>(&'a self, address: IpAddr, headers: &'a HeaderMap) -> Attempt<'a> {
        Attempt { throttle: self, address, headers, digest: None }
    }

    fn source(&self, address: IpAddr) -> Arc<Source> {
        self.sources.get(&address).unwrap_or_else(|| {
            let source = Arc::new(Source {
                failures: RateLimiter::direct(Quota::per_second(FAILURES_PER_SECOND).allow_burst(FAILURE_BURST)),
                checks: Arc::new(Semaphore::new(CHECKS_PER_ADDRESS)),
                waiting: Semaphore::new(WAITING_PER_ADDRESS),
            });
            self.sources.insert(address, Arc::clone(&source));
            source
        })
    }
}

impl<'a> Attempt<'a> {
    /// Waits until a costly check may start. `None` if too many wait already.
    pub async fn turn(&mut self) -> Option<Turn<'a>> {
        let (throttle, headers) = (self.throttle, self.headers);
        let digest = self.digest.get_or_insert_with(|| {
            let named = throttle.headers.iter().flat_map(|name| headers.get_all(name).iter().map(move |it| (name, it)));
            crate::ids::digest(named.flat_map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]))
        });
        if throttle.good.get(digest).is_some() {
            return Some(Turn { _permits: None });
        }
        let source = throttle.source(self.address);
        let _waiting = (source.waiting.try_acquire().ok()?, throttle.waiting.try_acquire().ok()?);
        // An address queues behind itself first, so that its backlog is not ahead of other addresses.
        let permits = (Arc::clone(&source.checks).acquire_owned().await.ok()?, throttle.checks.acquire().await.ok()?);
        // Verifying a signature never waits, so without this a flood would keep the one thread to itself.
        tokio::task::yield_now().await;
        Some(Turn { _permits: Some(permits) })
    }

    pub fn passed(self) {
        if let Some(digest) = self.digest.filter(|digest| !self.throttle.good.contains_key(digest)) {
            self.throttle.good.insert(digest, ());
        }
    }

    /// Whether the address has sent too many wrong credentials. If so, this returns only after a delay.
    pub async fn failed(self) -> bool {
        // The holder of a credential that has just lapsed must hear that, to get a new one.
        let was_good = self.digest.is_some_and(|digest| self.throttle.good.remove(&digest).is_some());
        if was_good || self.throttle.source(self.address).failures.check().is_ok() {
            return false;
        }
        if let Ok(_delayed) = self.throttle.delayed.try_acquire() {
            tokio::time::sleep(DELAY).await;
        }
        true
    }
}
