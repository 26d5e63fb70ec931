//! The session's certificate authority, and verified connections to the hosts that it stands for.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use shellvet_policy::hosts::HostPattern;
use tokio::io::BufReader;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::relay::Stream;

/// Offering only this keeps both sides from HTTP/2.
const PROTOCOL: &[u8] = b"http/1.1";
const LOCALHOST: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
/// A wildcard can stand for any number of hosts.
const MAX_KEPT_CERTIFICATES: usize = 256;
/// rustls alone would read 4 KiB with each system call.
const BUFFER_BYTES: usize = 256 << 10;

/// Its key exists only in the runner's memory.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    issued: Mutex<HashMap<String, Arc<ServerConfig>>>,
    upstream: Arc<ClientConfig>,
    trusted: Arc<[Vec<u8>]>,
}

impl Authority {
    /// Hosts are verified against the machine's roots, and those in the files `also_trusted`.
    pub fn new(also_trusted: &[PathBuf]) -> io::Result<Self> {
        let mut roots = rustls_native_certs::load_native_certs().certs;
        for file in also_trusted {
            roots.extend(rustls_native_certs::load_certs_from_paths(Some(file), None).certs);
        }
        roots.sort_by(|a, b| a.cmp(b));
        roots.dedup();
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let builder = ClientConfig::builder_with_provider(ciphers());
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        let mut upstream = builder.with_root_certificates(store).with_no_client_auth();
        upstream.alpn_protocols = vec![PROTOCOL.into()];

        let issuer = new_issuer().map_err(io::Error::other)?;
        let trusted = [issuer.der()].into_iter().chain(&roots).map(|it| it.to_vec()).collect();
        Ok(Self { issuer, issued: Mutex::default(), upstream: Arc::new(upstream), trusted })
    }

    /// What a command should trust, in DER: this authority, and then the machine's roots.
    pub fn trusted(&self) -> Arc<[Vec<u8>]> {
        self.trusted.clone()
    }

    /// Answers a client as `host`, whichever name it asks for.
    pub(crate) async fn accept(&self, host: &HostPattern, client: Stream) -> io::Result<Stream> {
        let acceptor = TlsAcceptor::from(self.config_for(name_of(host))?);
        let limit = |it: &mut rustls::ServerConnection| it.set_buffer_limit(Some(BUFFER_BYTES));
        Ok(Box::new(acceptor.accept_with(client, limit).await?))
    }

    pub(crate) async fn connect(&self, host: &HostPattern, server: Stream) -> io::Result<Stream> {
        let name = ServerName::try_from(name_of(host)).map_err(io::Error::other)?;
        let server = BufReader::with_capacity(BUFFER_BYTES, server);
        Ok(Box::new(TlsConnector::from(self.upstream.clone()).connect(name, server).await?))
    }

    fn config_for(&self, name: String) -> io::Result<Arc<ServerConfig>> {
        let mut issued = self.issued.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(config) = issued.get(&name) {
            return Ok(config.clone());
        } else if issued.len() == MAX_KEPT_CERTIFICATES {
            issued.clear();
        }
        let config = Arc::new(self.issue(&name).map_err(io::Error::other)?);
        Ok(issued.entry(name).or_insert(config).clone())
    }

    fn issue(&self, name: &str) -> Result<ServerConfig, Box<dyn std::error::Error + Send + Sync>> {
        let names = if LOCALHOST.contains(&name) { &LOCALHOST[..] } else { &[name] };
        let mut params =
            CertificateParams::new(names.iter().map(|it| it.to_string()).collect::<Vec<_>>())?;
        params.distinguished_name.push(DnType::CommonName, "shellvet proxy");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 insists on it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![params.signed_by(&key, &self.issuer)?.der().clone()];
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let mut config = ServerConfig::builder_with_provider(ciphers())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        config.alpn_protocols = vec![PROTOCOL.into(), b"http/1.0".into()];
        Ok(config)
    }
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds in seconds")]
fn ciphers() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn new_issuer() -> Result<CertifiedIssuer<'static, KeyPair>, rcgen::Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "shellvet session authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    CertifiedIssuer::self_signed(params, KeyPair::generate()?)
}

fn name_of(host: &HostPattern) -> String {
    host.address().map_or_else(|| host.domain().unwrap_or_default().into(), |it| it.to_string())
}
