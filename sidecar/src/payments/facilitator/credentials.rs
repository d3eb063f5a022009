//! The bearer token for a call to the facilitator.

use anyhow::Context;
use base64::Engine;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey};
use serde_json::json;
use url::{Position, Url};

use crate::secrets::{Reloading, Secret, Secrets};

/// PKCS#8 for an Ed25519 key, up to its 32-byte seed (RFC 8410).
const ED25519_PKCS8: [u8; 16] =
    [0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20];

pub enum Credentials {
    None,
    Bearer(Reloading<String>),
    Cdp(Reloading<CdpKey>),
    PayAi(Reloading<PayAiKey>),
}

pub struct CdpKey {
    id: String,
    algorithm: Algorithm,
    key: EncodingKey,
}

pub struct PayAiKey {
    id: String,
    key: EncodingKey,
}

impl Credentials {
    pub fn new(settings: &a2a_spec::Facilitator, secrets: &Secrets) -> anyhow::Result<Self> {
        Ok(match (&settings.bearer_token_secret_ref, &settings.cdp_secret_name, &settings.payai_secret_name) {
            (Some(token), ..) => Self::Bearer(secrets.watch_text(token)?),
            (_, Some(name), _) => Self::Cdp(secrets.watch(name, CdpKey::read)?),
            (.., Some(name)) => Self::PayAi(secrets.watch(name, PayAiKey::read)?),
            (None, None, None) => Self::None,
        })
    }

    pub fn token(&self, method: &http::Method, url: &Url) -> anyhow::Result<Option<String>> {
        match self {
            Self::None => Ok(None),
            Self::Bearer(token) => Ok(Some(token.get().to_string())),
            Self::Cdp(key) => key.get().sign(method, url).map(Some),
            Self::PayAi(key) => key.get().sign().map(Some),
        }
    }
}

impl CdpKey {
    fn read(secret: &Secret) -> anyhow::Result<Self> {
        // CDP's download has the PEM's line breaks escaped.
        let text = secret.text("secret")?.replace("\\n", "\n").replace('\r', "");
        let ecdsa = || {
            let key =
                p256::SecretKey::from_sec1_pem(&text).ok().or_else(|| p256::SecretKey::from_pkcs8_pem(&text).ok())?;
            Some((Algorithm::ES256, EncodingKey::from_ec_der(key.to_pkcs8_der().ok()?.as_bytes())))
        };
        let eddsa = || {
            let pair = base64::engine::general_purpose::STANDARD.decode(&text).ok().filter(|pair| pair.len() == 64)?;
            Some((Algorithm::EdDSA, EncodingKey::from_ed_der(&[&ED25519_PKCS8, pair.get(..32)?].concat())))
        };
        let (algorithm, key) =
            ecdsa().or_else(eddsa).context("key secret is neither a PEM P-256 key nor a base64 Ed25519 key")?;
        Ok(Self { id: secret.text("id")?.into(), algorithm, key })
    }

    /// A token that is good for this one operation, for two minutes.
    fn sign(&self, method: &http::Method, url: &Url) -> anyhow::Result<String> {
        let mut header = Header::new(self.algorithm);
        header.kid = Some(self.id.clone());
        header.nonce = Some(format!("{:016}", rand::random::<u64>() % 10_u64.pow(16)));
        let now = jsonwebtoken::get_current_timestamp();
        let target = format!("{method} {}", &url[Position::BeforeHost..Position::AfterPath]);
        let claims = json!({"sub": self.id, "iss": "cdp", "nbf": now, "exp": now + 120, "uris": [target]});
        Ok(jsonwebtoken::encode(&header, &claims, &self.key)?)
    }
}

impl PayAiKey {
    fn read(secret: &Secret) -> anyhow::Result<Self> {
        let der =
            base64::engine::general_purpose::STANDARD.decode(secret.text("secret")?.trim_start_matches("payai_sk_"));
        let key = der.ok().map(|der| EncodingKey::from_ed_der(&der));
        let id = secret.text("id")?;
        let usable = key.map(|key| Self { id: id.into(), key }).filter(|key| key.sign().is_ok());
        usable.context("key secret is not a base64 PKCS#8 Ed25519 key, as PayAI's dashboard shows it")
    }

    /// A token that is good for two minutes.
    fn sign(&self) -> anyhow::Result<String> {
        let header = Header { kid: Some(self.id.clone()), ..Header::new(Algorithm::EdDSA) };
        let (now, unique) = (jsonwebtoken::get_current_timestamp(), uuid::Builder::from_random_bytes(rand::random()));
        let unique = unique.into_uuid().to_string();
        let claims = json!({"sub": self.id, "iss": "payai-merchant", "iat": now, "exp": now + 120, "jti": unique});
        Ok(jsonwebtoken::encode(&header, &claims, &self.key)?)
    }
}
