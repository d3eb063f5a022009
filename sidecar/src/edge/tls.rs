//! The sidecar's own TLS, with a certificate that follows its Secret.

use std::sync::Arc;

use anyhow::Context;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::secrets::{Reloading, Secret, Secrets};

impl ResolvesServerCert for Reloading<CertifiedKey> {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.get())
    }
}

pub fn acceptor(settings: &a2a_spec::Tls, secrets: &Secrets) -> anyhow::Result<TlsAcceptor> {
    let certificate = secrets.watch(&settings.secret_name, read).context("spec.tls")?;
    let builder = rustls::ServerConfig::builder_with_provider(crate::tls::provider().into());
    let mut config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_cert_resolver(Arc::new(certificate));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

fn read(secret: &Secret) -> anyhow::Result<CertifiedKey> {
    // A PEM error can quote a line of the key.
    let chain = CertificateDer::pem_slice_iter(secret.get("tls.crt")?)
        .collect::<Result<_, _>>()
        .ok()
        .context("tls.crt is not PEM")?;
    let key = PrivateKeyDer::from_pem_slice(secret.get("tls.key")?)
        .ok()
        .context("tls.key is not an unencrypted PEM private key")?;
    CertifiedKey::from_der(chain, key, &crate::tls::provider()).context("tls.crt and tls.key are not a pair")
}
