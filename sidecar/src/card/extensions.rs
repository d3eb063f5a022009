//! Protocol extensions: those that the card declares, and those that a request activates.

use a2a_spec::{A2AAgentSpec, Extension};
use http::{HeaderMap, HeaderValue};

use crate::payments;
use a2a_wire::{Error, ErrorKind, Json};

/// The names in 1.0 and in 0.3. Clients mix them up, so both count in either version.
const HEADERS: [&str; 2] = ["a2a-extensions", "x-a2a-extensions"];

pub struct Declared {
    pub extension: Extension,
    /// Other URIs that activate the same extension.
    pub aliases: &'static [&'static str],
    /// It is x402, which a caller may leave inactive and pay over HTTP 402 instead.
    has_fallback: bool,
}

impl Declared {
    fn is_named(&self, uri: &str) -> bool {
        self.extension.uri == uri || self.aliases.contains(&uri)
    }
}

/// Those that payments need, then the manifest's, else those in the agent's own card.
pub fn declared(spec: &A2AAgentSpec, own_card: Option<&Json>) -> Vec<Declared> {
    let own = || own_card?.get("capabilities")?.get("extensions")?.parse().ok();
    let listed = Some(spec.card.extensions.clone()).filter(|given| !given.is_empty()).or_else(own);
    let paid: Vec<Extension> = spec.payments.iter().flat_map(payments::card_extensions).collect();
    let others = listed.into_iter().flatten().filter(|other| paid.iter().all(|ours| ours.uri != other.uri));
    let declare = |extension: Extension| {
        let x402 = !paid.is_empty() && payments::EXTENSION_URIS.contains(&&*extension.uri);
        Declared { extension, aliases: if x402 { &payments::EXTENSION_URIS } else { &[] }, has_fallback: x402 }
    };
    paid.iter().cloned().chain(others).map(declare).collect()
}

/// The extensions of one request.
#[derive(Clone, Default)]
pub struct Extensions {
    /// Every URI that the caller named, declared or not.
    pub requested: Vec<String>,
    active: Vec<String>,
    /// Required, and not activated.
    missing: Vec<String>,
    /// The headers that the caller used.
    headers: Vec<&'static str>,
}

impl Extensions {
    pub(super) fn read(headers: &HeaderMap, declared: &[Declared]) -> Self {
        let lines = HEADERS.iter().flat_map(|name| headers.get_all(*name)).filter_map(|line| line.to_str().ok());
        let mut seen = std::collections::HashSet::new();
        let uris = lines.flat_map(|line| line.split(',')).map(str::trim);
        let requested: Vec<_> = uris.filter(|uri| !uri.is_empty() && seen.insert(*uri)).map(String::from).collect();
        let is_missing = |each: &&Declared| {
            each.extension.required && !each.has_fallback && !requested.iter().any(|uri| each.is_named(uri))
        };
        Self {
            active: requested.iter().filter(|uri| declared.iter().any(|each| each.is_named(uri))).cloned().collect(),
            missing: declared.iter().filter(is_missing).map(|each| each.extension.uri.clone()).collect(),
            headers: HEADERS.into_iter().filter(|name| headers.contains_key(*name)).collect(),
            requested,
        }
    }

    pub fn check_required(&self) -> Result<(), Error> {
        if self.missing.is_empty() {
            return Ok(());
        }
        let text =
            format!("This agent requires an extension. Send the header A2A-Extensions: {}", self.missing.join(","));
        Err(Error::new(ErrorKind::ExtensionRequired, text))
    }

    /// Tells the caller which extensions are active, in the header that they used.
    pub fn echo(&self, response: &mut HeaderMap) {
        if let Some(active) = HeaderValue::try_from(self.active.join(",")).ok().filter(|active| !active.is_empty()) {
            for name in &self.headers {
                response.insert(*name, active.clone());
            }
        }
    }
}
