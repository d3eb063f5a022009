//! Compares the ledger with the chain.

use std::collections::{BTreeMap, BTreeSet};

use a2a_spec::{Address, decimal_price};
use a2a_wire::Time;
use serde::Serialize;

use super::Payments;
use super::chain::{OnChain, Sought};
use crate::machine::payment::{LedgerEntry, LedgerStatus, Transfer};

/// Something that the ledger and the chain disagree on.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub problem: &'static str,
    pub price: String,
    pub symbol: String,
    pub network: String,
    pub transaction: Option<String>,
    pub task_id: Option<String>,
}

/// What the chain shows of an authorization that was booked as unpaid.
pub enum Afterwards {
    Arrived(Transfer),
    MayYetArrive,
    NeverWill,
}

/// One comparison. Give it every entry of the ledger, then ask for what is left over on the chain.
pub struct Audit<'p> {
    payments: &'p Payments,
    /// Each network's newest block when it began. A later payment may be missing from the entries that it is given.
    heads: BTreeMap<&'p str, u64>,
    /// What the ledger accounts for, by transaction and then by token and recipient. One can hold several payments.
    booked: BTreeMap<(String, [String; 2]), u128>,
}

fn account(transaction: &str, asset: Address, pay_to: Address) -> (String, [String; 2]) {
    (transaction.to_ascii_lowercase(), [asset.hex(), pay_to.hex()])
}

impl Payments {
    pub async fn look_up_unpaid(&self, entry: &LedgerEntry) -> anyhow::Result<Afterwards> {
        Ok(match self.chain_of(&entry.network)?.look_up(&entry.into()).await? {
            OnChain::Paid(transfer) => Afterwards::Arrived(transfer),
            OnChain::Open => Afterwards::MayYetArrive,
            OnChain::SpentElsewhere | OnChain::Expired => Afterwards::NeverWill,
        })
    }

    pub async fn audit(&self) -> anyhow::Result<Audit<'_>> {
        let mut heads = BTreeMap::new();
        for (rail, chain) in &self.rails {
            heads.insert(rail.network.as_str(), chain.head().await?);
        }
        Ok(Audit { payments: self, heads, booked: BTreeMap::new() })
    }
}

impl Audit<'_> {
    /// Takes an entry at its word.
    pub fn trust(&mut self, entry: &LedgerEntry) {
        if let Some(transaction) = &entry.transaction {
            self.book(entry, transaction, entry.units());
        }
    }

    fn book(&mut self, entry: &LedgerEntry, transaction: &str, amount: u128) {
        let booked = self.booked.entry(account(transaction, entry.asset, entry.pay_to)).or_default();
        *booked = booked.saturating_add(amount);
    }

    pub async fn compare(&mut self, entry: &LedgerEntry) -> anyhow::Result<Option<Difference>> {
        let differs = |problem, transaction: Option<&String>| {
            Ok(Some(Difference {
                problem,
                price: entry.price.clone(),
                symbol: entry.symbol.clone(),
                network: entry.network.clone(),
                transaction: transaction.cloned(),
                task_id: Some(entry.task_id.clone()),
            }))
        };
        let Ok(chain) = self.payments.chain_of(&entry.network) else {
            return differs("network-not-in-manifest", entry.transaction.as_ref());
        };
        let sought = Sought::from(entry);
        if !entry.status.has_arrived() {
            let OnChain::Paid(transfer) = chain.look_up(&sought).await? else { return Ok(None) };
            self.book(entry, &transfer.transaction, transfer.amount);
            // An entry that is still open is about to catch up.
            let is_final = entry.status == LedgerStatus::Unpaid;
            return if is_final { differs("unpaid-but-on-chain", Some(&transfer.transaction)) } else { Ok(None) };
        }
        self.trust(entry);
        match chain.look_in_named_transaction(&sought).await? {
            Some(OnChain::Paid(transfer)) if transfer.amount == entry.units() => {}
            Some(OnChain::Paid(_)) => return differs("other-amount-on-chain", entry.transaction.as_ref()),
            _ if entry.units() == 0 => {}
            _ => return differs("not-on-chain", entry.transaction.as_ref()),
        }
        match &entry.refund_transaction {
            Some(refund) if chain.sent_by(refund, entry.asset, entry.payer).await? < entry.refund_units() => {
                differs("refund-not-on-chain", Some(refund))
            }
            _ => Ok(None),
        }
    }

    /// The transfers to the manifest's wallets in this period that no entry accounts for.
    pub async fn unbooked(mut self, since: Time, until: Option<Time>) -> anyhow::Result<Vec<Difference>> {
        let (mut seen, mut differences) = (BTreeSet::new(), Vec::new());
        for (rail, chain) in &self.payments.rails {
            let is_new = seen.insert((rail.chain_id, rail.asset.hex(), rail.pay_to.hex()));
            let Some(head) = self.heads.get(rail.network.as_str()).filter(|_| is_new) else { continue };
            for Transfer { transaction, amount } in
                chain.arrivals((rail.asset, rail.pay_to), (since, until), *head).await?
            {
                let booked = self.booked.entry(account(&transaction, rail.asset, rail.pay_to)).or_default();
                let excess = amount.saturating_sub(*booked);
                *booked = booked.saturating_sub(amount);
                differences.extend((excess > 0).then(|| Difference {
                    problem: "not-in-ledger",
                    price: decimal_price(excess, rail.decimals),
                    symbol: rail.symbol.clone(),
                    network: rail.network.clone(),
                    transaction: Some(transaction),
                    task_id: None,
                }));
            }
        }
        Ok(differences)
    }
}
