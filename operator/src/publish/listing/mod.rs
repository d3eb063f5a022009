//! The listing: submits the public card when it has changed, and reads back what the registry made of it.

mod card;
mod registry;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;

use self::card::Card;
use self::registry::{Failure, Registry};
use super::backoff::Backoff;
use super::http::Clients;
use super::policy::Target;
use super::registry_reply::Entry;
use crate::resource::{Finding, Listing, Reason};

/// The longest wait between two calls to the registry about one agent, in check intervals.
const MAX_BACKOFF_INTERVALS: u32 = 16;
/// A proxy may lag behind a rollout, so a listed card has to fail this often in a row before it is reported.
const CARD_FAILURES: u32 = 4;

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub listed: Finding,
    pub verified: Finding,
}

/// Without a listing, `Verified` only points to `Listed`.
impl From<Finding> for Outcome {
    fn from(listed: Finding) -> Self {
        let verified = Finding::new(listed.holds, Reason::NotListed, "there is no listing to go by; see Listed");
        Self { listed, verified }
    }
}

#[derive(Clone, Default)]
pub struct Schedule {
    card: Backoff,
    registry: Backoff,
    /// Whether the last call to the registry failed. If so, a changed card or spec does not shorten the backoff.
    failing: bool,
    /// The card, or what is wrong with it.
    last_card: Option<Result<Card, Finding>>,
}

impl Schedule {
    /// Makes the checks due at once, for an agent that has changed. A backoff after a failure stays.
    pub fn restarted(self) -> Self {
        let registry = if self.failing { self.registry } else { Backoff::default() };
        Self { registry, failing: self.failing, ..Self::default() }
    }

    pub fn remaining(&self) -> Duration {
        // A registry call that is already due is waiting for a valid card, so the card's next check decides.
        let call = Some(self.registry.remaining()).filter(|wait| !wait.is_zero());
        call.unwrap_or(Duration::MAX).min(self.card.remaining())
    }
}

/// Until when each registry has asked not to be called. Its limit is on the operator, so it holds for all agents.
#[derive(Default)]
pub struct RateLimits(Mutex<BTreeMap<String, Timestamp>>);

impl RateLimits {
    /// Merges in the `Retry-After` stored in a listing. Returns the end of the wait, if it is still ahead.
    fn until(&self, listing: &Listing) -> Option<Timestamp> {
        let stored: Timestamp = listing.retry_after.as_ref().and_then(|time| time.parse().ok()).unwrap_or_default();
        let mut rate_limits = self.0.lock();
        let until = rate_limits.entry(listing.registry.clone()).or_default();
        *until = stored.max(*until);
        Some(*until).filter(|until| *until > Timestamp::now())
    }
}

pub struct Lister<'a> {
    pub clients: &'a Clients,
    pub rate_limits: &'a RateLimits,
    pub target: &'a Target,
    pub interval: Duration,
}

impl Lister<'_> {
    /// Runs the checks that are due. Returns `None` to leave the conditions as they are.
    pub async fn advance(&self, ready: bool, listing: &mut Listing, schedule: &mut Schedule) -> Option<Outcome> {
        let Target { registry, card, .. } = self.target;
        if listing.registry != *registry || listing.card_url != card.as_str() {
            *listing = Listing { registry: registry.clone(), card_url: card.to_string(), ..Listing::default() };
            *schedule = Schedule::default();
        }
        let submitted = listing.submitted_digest.is_some();
        if schedule.card.is_due() {
            self.check_card(ready, listing, schedule).await;
        }
        let card = match &schedule.last_card {
            Some(Ok(card)) => Some(card),
            Some(Err(problem)) if !submitted => return Some(problem.clone().into()),
            Some(Err(problem)) => {
                let problem = Finding { holds: None, ..problem.clone() };
                return (schedule.card.attempts() >= CARD_FAILURES).then(|| problem.into());
            }
            None if submitted => None,
            None => return Some(Finding::no(Reason::AgentNotReady, "the card is submitted once Ready is true").into()),
        };
        if !schedule.registry.is_due() {
            return None;
        }
        if let Some(until) = self.rate_limits.until(listing) {
            let message = format!("the registry asked not to be called before {until}");
            let waiting = !submitted && listing.retry_after.is_none();
            return waiting.then(|| Finding::no(Reason::RateLimited, message).into());
        }

        let result = self.call(card, listing).await;
        schedule.failing = result.is_err();
        schedule.registry.back_off(self.interval, MAX_BACKOFF_INTERVALS);
        listing.retry_after =
            result.as_ref().err().and_then(|failure| failure.retry_after).map(|time| time.to_string());
        self.rate_limits.until(listing);
        Some(result.unwrap_or_else(|Failure { finding, .. }| {
            // An earlier listing may well still be there.
            Finding { holds: listing.submitted_digest.is_none().then_some(false), ..finding }.into()
        }))
    }

    async fn check_card(&self, ready: bool, listing: &Listing, schedule: &mut Schedule) {
        let card_was_bad = matches!(schedule.last_card, Some(Err(_)));
        schedule.last_card = if ready { Some(card::fetch(&self.clients.cards, self.target).await) } else { None };
        match &schedule.last_card {
            Some(Err(_)) => return schedule.card.back_off(self.interval, 1),
            Some(Ok(card)) if (card_was_bad || is_new(card, listing)) && !schedule.failing => {
                schedule.registry = Backoff::default();
            }
            _ => {}
        }
        schedule.card.reset(self.interval);
    }

    async fn call(&self, card: Option<&Card>, listing: &mut Listing) -> Result<Outcome, Failure> {
        let registry = Registry { http: &self.clients.registry, target: self.target };
        let name = card.map(|card| card.name.as_str());
        if let Some(card) = card.filter(|card| is_new(card, listing)) {
            let id = match registry.submit().await {
                // The submission may have worked, so look for the listing before submitting again.
                Err(failure) if failure.finding.reason == Reason::ReplyNotUnderstood => {
                    match registry.find(listing.id.as_deref(), name).await {
                        Ok(Some(entry)) => entry.id,
                        Err(limited) if limited.retry_after.is_some() => return Err(limited),
                        _ => return Err(failure),
                    }
                }
                result => result?,
            };
            tracing::info!(registry = listing.registry, card = listing.card_url, "submitted");
            listing.submitted_digest = Some(card.digest.clone());
            listing.id = id.or(listing.id.take());
        }
        let Some(entry) = registry.find(listing.id.as_deref(), name).await? else {
            listing.url = None;
            let message = "the registry accepted the card, but shows no listing of it; look in its console";
            return Ok(Finding::no(Reason::NotInRegistry, message).into());
        };
        listing.url = entry.id.as_deref().and_then(|id| registry.link(id)).map(Into::into);
        listing.id.clone_from(&entry.id);
        let listed = Finding::yes(Reason::InRegistry, format!("{} lists {}", listing.registry, listing.card_url));
        Ok(Outcome { listed, verified: verification(&entry) })
    }
}

fn is_new(card: &Card, listing: &Listing) -> bool {
    listing.submitted_digest.as_ref() != Some(&card.digest)
}

/// The `Verified` condition of a listing.
fn verification(entry: &Entry) -> Finding {
    let at_level = entry.level.as_ref().map(|level| format!(" (level: {level})")).unwrap_or_default();
    match entry.verified {
        Some(true) => {
            Finding::yes(Reason::RegistryVerified, format!("the registry shows the listing as verified{at_level}"))
        }
        Some(false) => Finding::no(
            Reason::AwaitingVerification,
            format!("not verified{at_level}; once RecordPublished is true, click Verify in the registry's console"),
        ),
        None => Finding::unknown(
            Reason::ReplyNotUnderstood,
            format!("the listing does not say whether it is verified{at_level}; it is {}", entry.shape),
        ),
    }
}
