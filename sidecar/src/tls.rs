//! The cryptography behind every TLS connection, incoming or outgoing.

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but links statically into a far smaller binary")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
