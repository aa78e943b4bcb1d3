//! TLS from a mounted certificate, which can be replaced while the server runs.
//!
//! The gateway and every sidecar of a connection mount the same certificate, whose names are the
//! user's choice. So a peer is known by proving that it holds that certificate, not by a name.

use std::sync::Arc;

use anyhow::Context;
use parking_lot::RwLock;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

#[derive(Clone)]
pub struct Tls {
    identity: Arc<Identity>,
    pub acceptor: TlsAcceptor,
    pub connector: TlsConnector,
}

#[derive(Debug)]
struct Identity {
    provider: Arc<CryptoProvider>,
    /// The present one, and the one before it, which peers serve until they see the change.
    keys: RwLock<[Arc<CertifiedKey>; 2]>,
}

impl Tls {
    /// Both arguments are PEM.
    pub fn new(chain: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        #[expect(deprecated, reason = "it lacks post-quantum algorithms; the program has no other")]
        let provider = Arc::new(crypto::ring::default_provider());
        let key = certified_key(chain, key, &provider)?;
        let keys = RwLock::new([key.clone(), key]);
        let identity = Arc::new(Identity { provider: provider.clone(), keys });
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(identity.clone());
        server.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        let client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(identity.clone())
            .with_no_client_auth();
        Ok(Self { identity, acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
    }

    pub fn replace(&self, chain: &[u8], key: &[u8]) -> anyhow::Result<()> {
        let new = certified_key(chain, key, &self.identity.provider)?;
        let mut keys = self.identity.keys.write();
        *keys = [new, keys[0].clone()];
        Ok(())
    }
}

fn certified_key(
    chain: &[u8],
    key: &[u8],
    provider: &CryptoProvider,
) -> anyhow::Result<Arc<CertifiedKey>> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>();
    // The parser's own error can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(key).ok().context("the key is not PEM")?;
    let key = CertifiedKey::from_der(chain.context("the certificate is not PEM")?, key, provider);
    Ok(Arc::new(key.context("the certificate and the key cannot be used together")?))
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.keys.read()[0].clone())
    }
}

impl ServerCertVerifier for Identity {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.keys.read().iter().any(|key| key.cert.first() == Some(shown)) {
            Ok(ServerCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
