//! Chooses the cryptography of the sandbox's own TLS connections.

use rustls::crypto::{CryptoProvider, ring};

/// ring's provider with X25519 first. Its own first choice, P-384, costs far more for each
/// connection.
pub(super) fn provider() -> CryptoProvider {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but it is the workspace's one provider"
    )]
    let mut provider = ring::default_provider();
    provider
        .kx_groups
        .sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    provider
}
