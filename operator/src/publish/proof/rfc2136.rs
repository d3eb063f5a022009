//! Dynamic updates (RFC 2136), signed with TSIG.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use domain::base::Name;
use domain::base::iana::{Class, Opcode, Rcode, Rtype};
use domain::rdata::Txt;
use domain::tsig::Key;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};

use super::{TTL, provider_failure};
use crate::publish::dns;
use crate::publish::policy::Rfc2136;
use crate::resource::{Finding, Record};

/// A zone's primary server. It holds the TSIG key, so it is dropped after each operation.
pub struct Primary<'a> {
    server: &'a str,
    zone: &'a str,
    key: Key,
}

impl<'a> Primary<'a> {
    pub async fn with_secret(client: &Client, zone: &'a str, settings: &'a Rfc2136) -> Result<Self, Finding> {
        let (name, key) = (&settings.secret_name, settings.secret_key.as_deref().unwrap_or("secret"));
        // The error is left out, since one about parsing could quote the Secret.
        let secret = Api::<Secret>::default_namespaced(client.clone()).get(name).await.ok();
        let secret = secret.and_then(|secret| secret.data?.remove(key));
        let secret =
            secret.with_context(|| format!("cannot read {key} in the Secret {name} of the operator's namespace"));
        secret.and_then(|secret| Self::new(zone, settings, &secret.0)).map_err(provider_failure)
    }

    pub fn new(zone: &'a str, settings: &'a Rfc2136, secret: &[u8]) -> anyhow::Result<Self> {
        // A decoding error would quote a byte of the key.
        let secret = STANDARD.decode(secret.trim_ascii()).ok().filter(|secret| !secret.is_empty());
        let secret = secret
            .with_context(|| format!("the Secret {} must hold the TSIG secret in base64", settings.secret_name))?;
        let algorithm = settings.algorithm.as_deref().unwrap_or("hmac-sha256").parse()?;
        let key =
            Key::new(algorithm, &secret, settings.key_name.parse().context("keyName is no DNS name")?, None, None)?;
        Ok(Self { server: &settings.server, zone: settings.zone.as_deref().unwrap_or(zone), key })
    }

    pub async fn lacks(&self, record: &Record) -> anyhow::Result<bool> {
        Ok(self.values(record).await?.iter().all(|(value, _)| *value != record.value))
    }

    pub async fn add(&self, record: &Record) -> anyhow::Result<()> {
        // All values at a name share one TTL, so use the existing one rather than change it for the others.
        let ttl = self.values(record).await?.first().map_or(TTL, |(_, ttl)| *ttl);
        self.update(record, Class::IN, ttl).await?;
        tracing::info!(%record, "added");
        Ok(())
    }

    pub async fn remove(&self, record: &Record) -> anyhow::Result<()> {
        if !self.lacks(record).await? {
            // Class NONE removes this one value, where ANY would remove all.
            self.update(record, Class::NONE, 0).await?;
            tracing::info!(%record, "removed");
        }
        Ok(())
    }

    async fn values(&self, record: &Record) -> anyhow::Result<Vec<(String, u32)>> {
        dns::txt_values(&dns::query(self.server, &record.name, Rtype::TXT, Some(&self.key)).await?)
    }

    async fn update(&self, record: &Record, class: Class, ttl: u32) -> anyhow::Result<()> {
        let mut request = dns::question(self.zone, Rtype::SOA)?.authority();
        request.header_mut().set_opcode(Opcode::UPDATE);
        let text = Txt::<Vec<u8>>::build_from_slice(record.value.as_bytes()).ok().context("the value is too long")?;
        request.push((Name::vec_from_str(&record.name)?, class, ttl, text))?;
        let code = dns::exchange(self.server, request.additional(), Some(&self.key)).await?.header().rcode();
        let Self { server, zone, .. } = self;
        ensure!(
            code == Rcode::NOERROR,
            "{server} answered {code} to an update of the zone {zone}; check what the key may change"
        );
        Ok(())
    }
}
