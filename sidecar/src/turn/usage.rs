//! What an agent reports of a task's cost. It is read only for a task that is charged by use.

use a2a_wire::Json;
use serde::Deserialize;

use super::errors::{Result, bad_response, excerpt};
use super::link::Link;
use crate::machine::Progress;
use crate::machine::payment::{Tokens, Usage};

/// Where an A2A agent puts its charge, in a task's, a status update's or a message's metadata.
const CHARGE_KEY: &str = "a2a-operator.dev/charge";
const LONGEST_CHARGE: usize = 64;

/// One model's counts, as AG-UI and chat completions name them.
#[derive(Deserialize)]
struct Counts {
    #[serde(alias = "inputTokens", alias = "prompt_tokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "outputTokens", alias = "completion_tokens")]
    output_tokens: Option<u64>,
}

impl Link {
    /// `usage` is one run's counts, or a list of them with one for each model.
    pub(super) fn report_tokens(&self, usage: Option<&Json>) -> Result<()> {
        let Some(usage) = usage.filter(|_| self.is_metered) else { return Ok(()) };
        let counts = usage.parse::<Vec<Counts>>().or_else(|_| usage.parse().map(|one| vec![one]));
        let counts = counts.map_err(|error| bad_response(format_args!("usage: {error}")))?;
        let tokens = counts.into_iter().filter(|it| it.input_tokens.or(it.output_tokens).is_some());
        let tokens =
            tokens.map(|it| Tokens { input: it.input_tokens.unwrap_or(0), output: it.output_tokens.unwrap_or(0) });
        self.report(Progress::Usage(Usage { tokens: tokens.reduce(Tokens::plus), charge: None }));
        Ok(())
    }

    /// `charge` is a decimal, in a string or not. It is never read through a float.
    pub(super) fn report_charge(&mut self, charge: Option<&Json>) -> Result<()> {
        if !self.is_metered {
            return Ok(());
        }
        self.spend(LONGEST_CHARGE as u64)?;
        let text = charge.map_or("null", |charge| charge.text().trim_matches('"'));
        let is_digits = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        if text.len() > LONGEST_CHARGE || !text.splitn(2, '.').all(is_digits) {
            return Err(bad_response(format_args!(
                "a charge must be a plain decimal like \"0.02\", not {}",
                excerpt(text)
            )));
        }
        self.report(Progress::Usage(Usage { tokens: None, charge: Some(text.into()) }));
        Ok(())
    }

    pub(super) fn report_charge_in(&mut self, metadata: Option<&Json>) -> Result<()> {
        let charge = metadata.filter(|_| self.is_metered).and_then(|metadata| metadata.get(CHARGE_KEY));
        charge.map_or(Ok(()), |charge| self.report_charge(Some(&charge)))
    }
}
