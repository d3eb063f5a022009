//! Finds the agent's endpoint and version in its own card.

use std::sync::Arc;
use std::time::Duration;

use a2a_spec::CARD_PATH;
use a2a_wire::Json;
use a2a_wire::client::Interface;
use arc_swap::ArcSwapOption;
use http::{HeaderMap, Method};

use crate::turn::errors::{Result, bad_response};
use crate::turn::localhost::Localhost;

pub struct Endpoint {
    pub path: String,
    pub interface: Interface,
    card: Json,
}

pub struct Discovery {
    localhost: Localhost,
    /// The manifest's path, which outranks the card's.
    path: Option<String>,
    found: ArcSwapOption<Endpoint>,
}

impl Discovery {
    pub fn new(settings: &a2a_spec::Agent, localhost: Localhost) -> Self {
        Self { localhost, path: settings.path.clone(), found: ArcSwapOption::empty() }
    }

    pub fn card(&self) -> Option<Json> {
        self.found.load().as_ref().map(|endpoint| endpoint.card.clone())
    }

    pub async fn endpoint(&self) -> Result<Arc<Endpoint>> {
        match self.found.load_full() {
            Some(endpoint) => Ok(endpoint),
            None => self.refresh().await,
        }
    }

    pub async fn refresh(&self) -> Result<Arc<Endpoint>> {
        let found = tokio::time::timeout(Duration::from_secs(10), self.find()).await;
        let endpoint = Arc::new(found.map_err(|_| bad_response("the agent's card took over 10 s"))??);
        self.found.store(Some(Arc::clone(&endpoint)));
        Ok(endpoint)
    }

    async fn find(&self) -> Result<Endpoint> {
        // A server with several agents has each one's card under that agent's path.
        let own = self.path.as_deref().map(|path| path.trim_end_matches('/')).filter(|path| !path.is_empty());
        if let Some(own) = own
            && let Ok(endpoint) = self.read_card(&format!("{own}{CARD_PATH}")).await
        {
            return Ok(endpoint);
        }
        self.read_card(CARD_PATH).await
    }

    async fn read_card(&self, at: &str) -> Result<Endpoint> {
        let text = self.localhost.request(Method::GET, at, HeaderMap::new(), Default::default()).await?.text().await?;
        let card: Json =
            serde_json::from_str(&text).map_err(|error| bad_response(format_args!("{at} is not JSON: {error}")))?;
        let interface = Interface::in_card(&card).map_err(bad_response)?;
        // Only the path counts: whatever host the card names, the agent is on localhost.
        let in_card =
            || Some(interface.url.parse::<http::Uri>().ok()?.path().to_owned()).filter(|path| path.starts_with('/'));
        let path = self.path.clone().or_else(in_card).unwrap_or_else(|| "/".into());
        Ok(Endpoint { path, interface, card })
    }
}
