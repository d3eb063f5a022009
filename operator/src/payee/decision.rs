//! Decides whether an agent may take the payments that its spec asks for.

use std::fmt;

use k8s_openapi::jiff::Timestamp;

use super::role::{Role, Running};
use super::terms::{Payee, Terms};
use crate::resource::{Finding, Reason};

/// An agent that takes payments or asks to. It may have been deleted, and still have Pods.
#[derive(Clone, Debug, Default)]
pub struct Contender {
    /// `namespace/name`.
    pub name: String,
    pub created: Option<Timestamp>,
    /// What its spec asks for.
    pub wanted: Option<Payee>,
    /// The digest of the sidecar's configuration under that spec.
    pub config: String,
    /// Its Deployment's template, and its Pods.
    pub running: Vec<Running>,
}

impl Contender {
    fn roles(&self) -> impl Iterator<Item = &Role> {
        self.running.iter().filter_map(|running| running.role.as_ref())
    }

    pub fn held(&self) -> impl Iterator<Item = &Payee> {
        self.roles().filter_map(Role::payee)
    }

    /// Whether it has run its present spec since before the operator gave roles.
    fn sells_without_role(&self) -> bool {
        self.running.iter().any(|running| running.role.is_none() && running.config.as_ref() == Some(&self.config))
    }

    fn sells(&self) -> bool {
        self.held().next().is_some() || self.sells_without_role()
    }

    /// Of two that ask for the same terms, the lesser gets them.
    fn rank(&self) -> impl Ord {
        (!self.sells_without_role(), !self.sells(), self.created.unwrap_or(Timestamp::MAX), &self.name)
    }
}

/// Another agent had one of this agent's ways to pay first.
#[derive(Clone, Debug, PartialEq)]
pub struct Clash {
    /// The entry of `accepts`.
    pub index: usize,
    pub other: String,
    /// Whether the other's spec has given it up, so that only its Pods are left.
    pub leaving: bool,
}

impl fmt::Display for Clash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, other, leaving } = self;
        write!(f, "spec.payments.accepts[{index}]: ")?;
        if *leaving {
            return write!(f, "Pods of an earlier spec of {other} take the same payments; wait until they are gone");
        }
        write!(
            f,
            "{other} takes the same payments (chain, token, payTo and a possible amount) with another store, so one \
             payment could buy a task from each; give one of them another payTo, or give both fixed prices that \
             differ (not under upto), or put both in one PostgreSQL database, under the same host and user"
        )
    }
}

pub struct Decision {
    pub role: Role,
    pub clash: Option<Clash>,
    /// The `SolePayee` condition.
    pub finding: Finding,
}

/// `None` for a free agent. `sees_all` is whether `others` are known to be all the other contenders.
pub fn decide(agent: &Contender, others: &[&Contender], sees_all: bool) -> Option<Decision> {
    let wanted = agent.wanted.as_ref()?;
    let mut entries = wanted.terms.iter().enumerate();
    if let Some(clash) = entries.find_map(|(index, terms)| find_clash(agent, others, wanted, index, terms)) {
        let state = match agent.sells() {
            true => "paid work is refused as soon as this agent's Pods are replaced",
            false => "paid work is refused",
        };
        let finding = Finding::no(Reason::PaymentClash, format!("{state}. {clash}"));
        return Some(Decision { role: Role::Refused, clash: Some(clash), finding });
    }
    let (role, finding) = match doubt(agent, others, wanted, sees_all) {
        Some(doubt) => (Role::Unvouched(wanted.clone()), Finding::unknown(Reason::PayeesUnknown, doubt)),
        None => {
            let message = "no agent with another store takes the same payments";
            (Role::Sole(wanted.clone()), Finding::yes(Reason::NoClash, message))
        }
    };
    Some(Decision { role, clash: None, finding })
}

fn find_clash(agent: &Contender, others: &[&Contender], wanted: &Payee, index: usize, terms: &Terms) -> Option<Clash> {
    let competes = |payee: &Payee| payee.competes_for(terms, &wanted.store);
    let mut held = others.iter().flat_map(|other| other.held()).chain(agent.held());
    let store_holds_them = held.any(|payee| payee.holds(terms, &wanted.store));
    let clashes = others.iter().filter_map(|other| {
        let (holds, wants) = (other.held().any(competes), other.wanted.as_ref().is_some_and(competes));
        let is_ahead = wants && other.rank() < agent.rank();
        let wins = match store_holds_them {
            // Both hold them only if something went around the operator, such as a second operator.
            true => holds && is_ahead,
            false => holds || is_ahead,
        };
        wins.then_some((other, !wants))
    });
    let (other, leaving) = clashes.min_by_key(|(other, leaving)| (*leaving, other.rank()))?;
    Some(Clash { index, other: other.name.clone(), leaving })
}

/// Why the operator cannot vouch for the agent. Once it has, no other agent's edit takes that back, since that would
/// restart the Pods.
fn doubt(agent: &Contender, others: &[&Contender], wanted: &Payee, sees_all: bool) -> Option<String> {
    if agent.roles().any(|role| matches!(role, Role::Sole(payee) if payee == wanted)) {
        return None;
    }
    if !sees_all {
        return Some("the operator cannot list one of its watchNamespaces; its log says which".into());
    }
    let competes = |payee: &Payee| wanted.terms.iter().any(|terms| payee.competes_for(terms, &wanted.store));
    let other = others.iter().find(|other| {
        other.held().any(competes) || other.wanted.as_ref().is_some_and(competes) && other.sells_without_role()
    })?;
    Some(format!("{} has Pods that take the same payments, until they are replaced", other.name))
}
