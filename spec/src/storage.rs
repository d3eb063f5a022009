use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, Problems};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Storage {
    /// The volume claim that holds the SQLite database.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sqlite: Option<Sqlite>,
    /// Stores tasks in PostgreSQL, which several replicas can share.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postgres: Option<Postgres>,
    /// Confirms a move to another store, by naming the one whose data stays behind: `sqlite`, or the
    /// old URL's Secret as `<name>/<key>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 507))]
    pub leave_behind: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Sqlite {
    /// Size of the claim, such as `10Gi`.
    #[schemars(length(max = 16), pattern("^[1-9][0-9]*(Mi|Gi|Ti|M|G|T)$"))]
    pub size: String,
    /// Storage class of the claim. The default is the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
}

impl Default for Sqlite {
    fn default() -> Self {
        Self { size: "1Gi".into(), storage_class_name: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Postgres {
    /// The connection URL, such as the `uri` key of a CloudNativePG application Secret.
    #[serde(default)]
    #[schemars(!default)]
    pub url_secret_ref: SecretKeyRef,
    /// PEM certificates that `sslmode=verify-ca` and `verify-full` trust, in place of the public roots.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<SecretKeyRef>,
    /// How long a replica may be out of touch with the database before its turns count as lost.
    #[serde(default = "default_lease")]
    pub lease: Duration,
}

fn default_lease() -> Duration {
    Duration::seconds(30)
}

/// One value in a Secret of the A2AAgent's namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    /// The Secret's name.
    #[serde(default)]
    #[schemars(!default, length(max = 253))]
    pub name: String,
    /// The key within it.
    #[serde(default)]
    #[schemars(!default, length(max = 253))]
    pub key: String,
}

impl SecretKeyRef {
    pub(crate) fn check(&self, path: &str, problems: &mut Problems) {
        problems.secret_name(format_args!("{path}.name"), &self.name);
        problems.secret_key(format_args!("{path}.key"), &self.key);
    }
}

impl Storage {
    pub(crate) fn secret_names(&self) -> impl Iterator<Item = &str> {
        let refs = self.postgres.iter().flat_map(|pg| [Some(&pg.url_secret_ref), pg.ca_secret_ref.as_ref()]);
        refs.flatten().map(|secret| secret.name.as_str())
    }

    pub(crate) fn check(&self, problems: &mut Problems) {
        if let Some(sqlite) = &self.sqlite {
            let (number, unit) = sqlite.size.split_at(sqlite.size.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
            let valid = number.parse::<u32>().is_ok_and(|n| n > 0) && ["Mi", "Gi", "Ti", "M", "G", "T"].contains(&unit);
            problems.check(valid, "spec.storage.sqlite.size", "must be a size such as 500Mi or 10Gi");
            problems.check(self.postgres.is_none(), "spec.storage.sqlite", "cannot be set together with postgres");
        }
        if let Some(postgres) = &self.postgres {
            postgres.url_secret_ref.check("spec.storage.postgres.urlSecretRef", problems);
            postgres.ca_secret_ref.iter().for_each(|ca| ca.check("spec.storage.postgres.caSecretRef", problems));
            problems.check(postgres.lease.millis() >= 1_000, "spec.storage.postgres.lease", "must be at least 1s");
        }
    }
}
