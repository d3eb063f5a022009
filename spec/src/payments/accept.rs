use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Address, NETWORKS, Payments, atomic_units};
use crate::{Problems, SecretKeyRef};

pub const DECIMALS: RangeInclusive<u8> = 0..=24;

const USDC: &str = "USDC";
const USDC_DECIMALS: u8 = 6;

/// One way to pay, with a token on an EVM chain.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Accept {
    /// `exact` charges the price, with an EIP-3009 token. `upto` charges what the task used, through Permit2, after the work.
    #[serde(default)]
    pub scheme: Scheme,
    /// `base`, `base-sepolia`, `ethereum`, `polygon`, `avalanche`, `arbitrum`, `arbitrum-sepolia`, or `eip155:<chain id>`.
    #[serde(default)]
    #[schemars(!default, length(max = 32))]
    pub network: String,
    /// `USDC`, or the address of a token that `token` describes.
    #[serde(default)]
    #[schemars(!default, length(max = 42))]
    pub asset: String,
    /// The token at the address in `asset`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<Token>,
    /// The price of a task in whole tokens, as a quoted decimal such as "0.01". Under `upto` it is the ceiling. Not needed with `quotePath`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub price: Option<String>,
    /// Under `upto`, the prices of a model's tokens. An amount that the agent reports outranks them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per_million_tokens: Option<TokenPrices>,
    /// The address that is paid, in quotes. Mixed case must be a valid EIP-55 checksum.
    #[serde(default)]
    #[schemars(!default, length(max = 42))]
    pub pay_to: String,
    /// A JSON-RPC endpoint of the chain, used to find out whether an unconfirmed settlement happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rpc_url: Option<String>,
    /// In place of `rpcUrl`, for a URL that holds a key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rpc_url_secret_ref: Option<SecretKeyRef>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    #[default]
    Exact,
    Upto,
}

impl Scheme {
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Upto => "upto",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TokenPrices {
    /// The price of a million input tokens, as a quoted decimal such as "3".
    #[serde(default)]
    #[schemars(!default, length(max = 64))]
    pub input: String,
    /// The price of a million output tokens.
    #[serde(default)]
    #[schemars(!default, length(max = 64))]
    pub output: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    /// The name in the token's EIP-712 domain.
    #[serde(default)]
    #[schemars(!default)]
    pub name: String,
    /// The version in the token's EIP-712 domain, such as "2".
    #[serde(default)]
    #[schemars(!default)]
    pub version: String,
    /// The token's decimals.
    #[schemars(range(min = *DECIMALS.start(), max = *DECIMALS.end()))]
    pub decimals: u8,
    /// What callers and the ledger call it. The default is its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
}

/// A payment rail: an [`Accept`] with its network and asset resolved to a chain id and a token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rail {
    pub chain_id: u64,
    /// The network's name where it has one, else its CAIP-2 id.
    pub network: String,
    pub asset: Address,
    pub symbol: String,
    pub domain_name: String,
    pub domain_version: String,
    pub decimals: u8,
    pub pay_to: Address,
    /// Set under the `upto` scheme.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metering: Option<Metering>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metering {
    pub per_million_tokens: Option<TokenAmounts>,
}

/// [`TokenPrices`] in the asset's smallest units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenAmounts {
    pub input: u128,
    pub output: u128,
}

impl Rail {
    pub fn scheme(&self) -> Scheme {
        if self.metering.is_some() { Scheme::Upto } else { Scheme::Exact }
    }

    /// USDC on a network where it is known, by the network's name or CAIP-2 id.
    pub fn usdc(network: &str, pay_to: Address) -> Option<Self> {
        Accept { network: network.into(), asset: USDC.into(), pay_to: pay_to.to_string(), ..Accept::default() }.rail()
    }

    pub fn caip2(&self) -> String {
        format!("eip155:{}", self.chain_id)
    }

    /// Whether x402 version 1 can express it.
    pub fn is_in_v1(&self) -> bool {
        self.metering.is_none() && NETWORKS.iter().any(|known| known.chain_id == self.chain_id && known.in_v1)
    }

    /// The network as this version of x402 names it.
    pub fn network_in(&self, x402_version: u8) -> String {
        if x402_version == 1 { self.network.clone() } else { self.caip2() }
    }
}

impl Accept {
    /// `None` if the entry has a mistake, which validation reports.
    pub fn rail(&self) -> Option<Rail> {
        self.resolve("", &mut Problems::default())
    }

    fn resolve(&self, path: &str, problems: &mut Problems) -> Option<Rail> {
        let mut address = |field: &str, text: &str| {
            let nonzero =
                |address: Address| if address.is_zero() { Err("must not be the zero address") } else { Ok(address) };
            Address::checked(text)
                .and_then(nonzero)
                .inspect_err(|why| problems.add(format_args!("{path}.{field}"), why))
                .ok()
        };
        let pay_to = address("payTo", &self.pay_to);
        let given_address = (self.asset != USDC).then(|| address("asset", &self.asset));

        let by_id = self.network.strip_prefix("eip155:").and_then(|id| id.parse().ok()).filter(|id| *id > 0);
        let known = NETWORKS.iter().find(|known| known.name == self.network || Some(known.chain_id) == by_id);
        let Some(chain_id) = known.map(|known| known.chain_id).or(by_id) else {
            let names = NETWORKS.map(|known| known.name).join(", ");
            problems.add(format_args!("{path}.network"), format_args!("must be one of {names}, or eip155:<chain id>"));
            return None;
        };
        let usdc = known.and_then(|known| {
            let token = Token {
                name: known.usdc_name.into(),
                version: "2".into(),
                decimals: USDC_DECIMALS,
                symbol: Some(USDC.into()),
            };
            Some((known.usdc.parse::<Address>().ok()?, token))
        });
        let (asset, token) = match (given_address, self.token.clone(), usdc) {
            (Some(asset), Some(token), _) => (asset?, token),
            (None, None, Some(usdc)) => usdc,
            (Some(asset), None, Some(usdc)) if asset? == usdc.0 => usdc,
            (Some(asset), None, _) => {
                asset?;
                problems.add(
                    format_args!("{path}.token"),
                    "is required for this address: give its name, version and decimals",
                );
                return None;
            }
            (None, token, _) => {
                let why = if token.is_some() { "token is set" } else { "USDC is not known on this network" };
                problems.add(format_args!("{path}.asset"), format_args!("must be the token's address, since {why}"));
                return None;
            }
        };
        problems.required(format_args!("{path}.token.name"), &token.name, "USD Coin");
        problems.required(format_args!("{path}.token.version"), &token.version, "\"2\"");
        problems.range(format_args!("{path}.token.decimals"), token.decimals, DECIMALS);
        let metering = self.metering(token.decimals, path, problems);
        Some(Rail {
            metering,
            chain_id,
            network: known.map_or_else(|| format!("eip155:{chain_id}"), |known| known.name.into()),
            asset,
            symbol: token.symbol.unwrap_or_else(|| token.name.clone()),
            domain_name: token.name,
            domain_version: token.version,
            decimals: token.decimals,
            pay_to: pay_to?,
        })
    }

    fn metering(&self, decimals: u8, path: &str, problems: &mut Problems) -> Option<Metering> {
        let is_metered = self.scheme == Scheme::Upto;
        let per_million_tokens = self.per_million_tokens.as_ref().map(|prices| {
            problems.check(is_metered, format_args!("{path}.perMillionTokens"), "needs scheme: upto");
            let [input, output] = [("input", &prices.input), ("output", &prices.output)].map(|(name, price)| {
                let report = |why| problems.add(format_args!("{path}.perMillionTokens.{name}"), why);
                atomic_units(price, decimals).map_err(report).unwrap_or(0)
            });
            TokenAmounts { input, output }
        });
        is_metered.then_some(Metering { per_million_tokens })
    }

    pub(super) fn check(&self, payments: &Payments, path: &str, problems: &mut Problems) {
        let rail = self.resolve(path, problems);
        let nameable = payments.facilitator_version() != 1 || rail.as_ref().is_none_or(Rail::is_in_v1);
        let field = if self.scheme == Scheme::Upto { "scheme" } else { "network" };
        problems.check(nameable, format_args!("{path}.{field}"), "has no name in x402 version 1; set x402Version: 2");

        let decimals = rail.map(|rail| rail.decimals).or(self.token.as_ref().map(|token| token.decimals));
        match self.price.as_ref().map(|price| {
            atomic_units(price, decimals.unwrap_or(if self.asset == USDC { USDC_DECIMALS } else { *DECIMALS.end() }))
        }) {
            None => problems.check(
                payments.quote_path.is_some() || problems.covers("spec.payments.quotePath"),
                format_args!("{path}.price"),
                "is required, for example \"0.01\"",
            ),
            Some(Ok(units)) => problems.check(
                units > 0,
                format_args!("{path}.price"),
                "must be above zero; for a free agent leave out payments",
            ),
            Some(Err(why)) => problems.add(format_args!("{path}.price"), why),
        }
        match (&self.rpc_url, &self.rpc_url_secret_ref) {
            (Some(url), None) => drop(problems.http_url(format_args!("{path}.rpcUrl"), url)),
            (None, Some(secret)) => secret.check(&format!("{path}.rpcUrlSecretRef"), problems),
            _ => problems.add(format_args!("{path}.rpcUrl"), "set exactly one of rpcUrl and rpcUrlSecretRef"),
        }
    }
}
