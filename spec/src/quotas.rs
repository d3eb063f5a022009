//! What one caller may keep in the store.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Problems;

pub(crate) const AMOUNTS: RangeInclusive<u64> = 1..=1_000_000_000_000_000;

/// Other quotas for the callers that it names. A quota that it leaves out is the one for everybody.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallerLimits {
    /// The token's issuer, or the strategy's realm, which by default is its Secret's name.
    #[serde(default)]
    #[schemars(!default)]
    pub issuer: String,
    /// The caller's name or the token's subject; `*` matches any run of characters.
    #[serde(default)]
    #[schemars(!default)]
    pub subject: String,
    /// In place of the one in `limits`.
    #[schemars(range(min = *AMOUNTS.start(), max = *AMOUNTS.end()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unfinished_tasks_per_caller: Option<u64>,
    /// In place of the one in `limits`.
    #[schemars(range(min = *AMOUNTS.start(), max = *AMOUNTS.end()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_stored_bytes_per_caller: Option<u64>,
    /// In place of the one in `limits`.
    #[schemars(range(min = *AMOUNTS.start(), max = *AMOUNTS.end()))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks_per_caller_per_day: Option<u64>,
}

/// The quotas that one caller is held to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskQuota {
    pub unfinished_tasks: u64,
    pub stored_bytes: Option<u64>,
    pub tasks_per_day: Option<u64>,
}

impl CallerLimits {
    pub(crate) fn names(&self, caller: (&str, &str)) -> bool {
        crate::caller_name::names((&self.issuer, &self.subject), caller)
    }

    pub(crate) fn check(&self, path: &str, problems: &mut Problems) {
        problems.required(format_args!("{path}.issuer"), &self.issuer, "the name of the API keys' Secret");
        problems.required(format_args!("{path}.subject"), &self.subject, "alice");
        let amounts =
            [self.max_unfinished_tasks_per_caller, self.max_stored_bytes_per_caller, self.tasks_per_caller_per_day];
        check_amounts(path, amounts, problems);
    }
}

pub(crate) fn check_amounts(path: &str, amounts: [Option<u64>; 3], problems: &mut Problems) {
    let fields = ["maxUnfinishedTasksPerCaller", "maxStoredBytesPerCaller", "tasksPerCallerPerDay"];
    for (field, amount) in fields.into_iter().zip(amounts) {
        amount.inspect(|amount| problems.range(format_args!("{path}.{field}"), *amount, AMOUNTS));
    }
}
