//! From a connection URL to connections, with libpq's meaning of `sslmode`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::secrets::Reloading;

/// The keepalives find a dead connection that only listens.
const DEFAULT_OPTIONS: &str =
    "application_name=a2a-sidecar&connect_timeout=5&keepalives_idle=15&keepalives_interval=5&keepalives_retries=3";

#[derive(Clone)]
pub struct PostgresSettings {
    /// Read for each new connection, so a rotated password needs no restart.
    pub endpoint: Reloading<Endpoint>,
    pub lease: Duration,
}

pub struct Endpoint {
    pub(super) config: tokio_postgres::Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Endpoint {
    /// No error quotes the URL, which holds a password.
    pub fn parse(url: &str, ca_pem: Option<&[u8]>) -> anyhow::Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (modes, options): (Vec<_>, Vec<_>) = query.split('&').partition(|option| option.starts_with("sslmode="));
        if options.iter().any(|option| option.starts_with("sslrootcert=")) {
            bail!("take sslrootcert out of the URL, and name the CA in spec.storage.postgres.caSecretRef");
        }
        // Of an option that is given twice, the last counts.
        let url = format!("{base}?{DEFAULT_OPTIONS}&{}", options.join("&"));
        let mut config: tokio_postgres::Config = url
            .parse()
            .ok()
            .filter(|_| base.starts_with("postgres"))
            .context("is not a URL like postgresql://user:password@host:5432/database, or has an unknown option")?;
        let mode = modes.last().map_or("prefer", |mode| mode.trim_start_matches("sslmode="));
        let (transport, chain, name) = match mode {
            "disable" => (SslMode::Disable, false, false),
            // Whoever names a CA means the server to be checked against it.
            "allow" | "prefer" | "require" if ca_pem.is_some() => (SslMode::Require, true, false),
            "allow" | "prefer" => (SslMode::Prefer, false, false),
            "require" => (SslMode::Require, false, false),
            "verify-ca" if ca_pem.is_none() => bail!("sslmode=verify-ca needs spec.storage.postgres.caSecretRef"),
            "verify-ca" => (SslMode::Require, true, false),
            "verify-full" => (SslMode::Require, true, true),
            _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
        };
        config.ssl_mode(transport);
        let provider = Arc::new(crate::tls::provider());
        let roots = chain.then(|| roots(ca_pem)).transpose()?;
        let verifier = Verifier { roots, name, algorithms: provider.signature_verification_algorithms };
        let builder = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let tls = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }
}

fn roots(ca_pem: Option<&[u8]>) -> anyhow::Result<RootCertStore> {
    let certificates = match ca_pem {
        Some(pem) => CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    anyhow::ensure!(!roots.is_empty(), "there is no CA certificate to trust; check spec.storage.postgres.caSecretRef");
    Ok(roots)
}

/// Checks as much of the server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            let leaf = ParsedCertificate::try_from(leaf)?;
            verify_server_cert_signed_by_trust_anchor(&leaf, roots, intermediates, now, self.algorithms.all)?;
            if self.name {
                verify_server_name(&leaf, server_name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
