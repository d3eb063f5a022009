//! What a task has used, and what that costs under the `upto` scheme.

use a2a_spec::{Rail, atomic_units};
use serde::{Deserialize, Serialize};

const MILLION: u128 = 1_000_000;

/// One report of the agent's, or the sum of a task's reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub tokens: Option<Tokens>,
    /// What the whole task costs so far, in whole tokens of the asset. It outranks `tokens`.
    pub charge: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

impl Tokens {
    pub fn plus(self, more: Self) -> Self {
        Self { input: self.input.saturating_add(more.input), output: self.output.saturating_add(more.output) }
    }
}

impl Usage {
    pub(in crate::machine) fn add(&mut self, report: Self) {
        self.tokens = self.tokens.into_iter().chain(report.tokens).reduce(Tokens::plus);
        self.charge = report.charge.or(self.charge.take());
    }

    /// In the token's smallest units, rounded up. `None` if nothing that was reported has a price on this rail.
    pub(in crate::machine) fn cost(&self, rail: &Rail) -> Option<u128> {
        if let Some(charge) = &self.charge {
            let (whole, fraction) = charge.split_once('.').unwrap_or((charge, "0"));
            let (kept, dropped) = fraction.split_at_checked(usize::from(rail.decimals)).unwrap_or((fraction, ""));
            let units = atomic_units(&format!("{whole}.{kept}0"), rail.decimals).unwrap_or(u128::MAX);
            return Some(units.saturating_add(dropped.contains(|digit| digit != '0').into()));
        }
        let (tokens, prices) = (self.tokens?, rail.metering?.per_million_tokens?);
        let [input, output] = [(tokens.input, prices.input), (tokens.output, prices.output)]
            .map(|(count, price)| price.saturating_mul(count.into()));
        Some(input.saturating_add(output).div_ceil(MILLION))
    }
}
