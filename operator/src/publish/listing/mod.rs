//! The listing: submits the public card when it has changed, and reads back what the registry made of it.

mod card;
mod registry;
mod reply;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use url::Url;

use self::card::Card;
use self::registry::{Failure, Registry};
use super::finding::{Finding, Reason};
use super::pace::Pace;
use super::status::Listing;
use super::web::Web;

/// The longest wait between two calls to the registry about one agent, in check intervals.
const SLOWEST: u32 = 16;
/// A proxy may lag behind a rollout, so a listed card has to fail this often in a row before it is reported.
const CARD_FAILURES: u32 = 4;

/// What to list, and where. Only the policy makes one.
#[derive(Debug)]
pub struct Target {
    pub registry: String,
    pub submit_path: String,
    pub card: Url,
    /// The interface that the card has to offer, or else it is another agent's.
    pub endpoint: String,
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub listed: Finding,
    pub verified: Finding,
}

/// For when there is no listing to judge.
impl From<Finding> for Outcome {
    fn from(listed: Finding) -> Self {
        let verified = Finding::new(listed.holds, Reason::NotListed, "there is no listing to go by; see Listed");
        Self { listed, verified }
    }
}

#[derive(Clone, Default)]
pub struct Schedule {
    card: Pace,
    registry: Pace,
    /// The last call failed, so nothing brings the next one forward.
    failing: bool,
    /// The card, or what is wrong with it.
    seen: Option<Result<Card, Finding>>,
}

impl Schedule {
    /// For an agent that has changed.
    pub fn hurried(self) -> Self {
        let registry = if self.failing { self.registry } else { Pace::default() };
        Self { registry, failing: self.failing, ..Self::default() }
    }

    pub fn remaining(&self) -> Duration {
        // A call that is due and was not made is waiting for the card.
        let call = Some(self.registry.remaining()).filter(|wait| !wait.is_zero());
        call.unwrap_or(Duration::MAX).min(self.card.remaining())
    }
}

/// Until when each registry has asked not to be called. Its limit is on the operator, so it holds for all agents.
#[derive(Default)]
pub struct Pauses(Mutex<BTreeMap<String, Timestamp>>);

impl Pauses {
    /// Takes in the time that a listing has noted, and returns the end of the pause, if there is one.
    fn until(&self, listing: &Listing) -> Option<Timestamp> {
        let noted: Timestamp = listing.retry_after.as_ref().and_then(|time| time.parse().ok()).unwrap_or_default();
        let mut pauses = self.0.lock();
        let until = pauses.entry(listing.registry.clone()).or_default();
        *until = noted.max(*until);
        Some(*until).filter(|until| *until > Timestamp::now())
    }
}

pub struct Lister<'a> {
    pub web: &'a Web,
    pub pauses: &'a Pauses,
    pub target: &'a Target,
    pub interval: Duration,
}

impl Lister<'_> {
    /// Does what is due. Returns nothing when what was last found still stands.
    pub async fn advance(&self, ready: bool, listing: &mut Listing, schedule: &mut Schedule) -> Option<Outcome> {
        let Target { registry, card, .. } = self.target;
        if listing.registry != *registry || listing.card_url != card.as_str() {
            *listing = Listing { registry: registry.clone(), card_url: card.to_string(), ..Listing::default() };
            *schedule = Schedule::default();
        }
        let submitted = listing.submitted_digest.is_some();
        if schedule.card.is_due() {
            self.look_at_card(ready, listing, schedule).await;
        }
        let card = match &schedule.seen {
            Some(Ok(card)) => Some(card),
            Some(Err(problem)) if !submitted => return Some(problem.clone().into()),
            Some(Err(problem)) => {
                let problem = Finding { holds: None, ..problem.clone() };
                return (schedule.card.streak() >= CARD_FAILURES).then(|| problem.into());
            }
            None if submitted => None,
            None => return Some(Finding::no(Reason::AgentNotReady, "the card is submitted once Ready is true").into()),
        };
        if !schedule.registry.is_due() {
            return None;
        }
        if let Some(until) = self.pauses.until(listing) {
            let message = format!("the registry asked not to be called before {until}");
            let waiting = !submitted && listing.retry_after.is_none();
            return waiting.then(|| Finding::no(Reason::RateLimited, message).into());
        }

        let result = self.call(card, listing).await;
        schedule.failing = result.is_err();
        schedule.registry.back_off(self.interval, SLOWEST);
        listing.retry_after =
            result.as_ref().err().and_then(|failure| failure.retry_after).map(|time| time.to_string());
        self.pauses.until(listing);
        Some(result.unwrap_or_else(|Failure { finding, .. }| {
            // An earlier listing may well still be there.
            Finding { holds: listing.submitted_digest.is_none().then_some(false), ..finding }.into()
        }))
    }

    async fn look_at_card(&self, ready: bool, listing: &Listing, schedule: &mut Schedule) {
        let was_wrong = matches!(schedule.seen, Some(Err(_)));
        schedule.seen = if ready { Some(card::fetch(&self.web.cards, self.target).await) } else { None };
        match &schedule.seen {
            Some(Err(_)) => return schedule.card.back_off(self.interval, 1),
            Some(Ok(card)) if (was_wrong || is_new(card, listing)) && !schedule.failing => {
                schedule.registry = Pace::default();
            }
            _ => {}
        }
        schedule.card.settle(self.interval);
    }

    async fn call(&self, card: Option<&Card>, listing: &mut Listing) -> Result<Outcome, Failure> {
        let registry = Registry { http: &self.web.registry, target: self.target };
        let name = card.map(|card| card.name.as_str());
        if let Some(card) = card.filter(|card| is_new(card, listing)) {
            let id = match registry.submit().await {
                // It may have worked all the same, and then sending it again and again would be a nuisance.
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
        listing.id = entry.id;
        let listed = Finding::yes(Reason::InRegistry, format!("{} lists {}", listing.registry, listing.card_url));
        Ok(Outcome { listed, verified: entry.verified })
    }
}

fn is_new(card: &Card, listing: &Listing) -> bool {
    listing.submitted_digest.as_ref() != Some(&card.digest)
}
