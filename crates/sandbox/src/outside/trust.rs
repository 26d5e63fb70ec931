//! Makes a command's programs trust the certificates that the proxy shows them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::interface::Environment;
use crate::site::Site;
use crate::wire::View;

const BUNDLE: &str = "certificates.pem";
const JAVA_STORE: &str = "certificates.jks";
const VARIABLES: &[&str] = &[
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// `certificates` are in DER, and take the place of all others.
pub fn provide(
    certificates: &[Vec<u8>],
    site: &Site,
    view: &mut View,
    environment: &mut Environment,
) {
    let run = &site.folders.run;
    view.files.push((BUNDLE.to_owned(), certificates.iter().flat_map(|it| pem(it)).collect()));
    view.files.push((JAVA_STORE.to_owned(), java_store(certificates)));
    // With a file of its own, npm would ignore Node's.
    let npm = (!site.tools.certificates.is_empty()).then_some(&"npm_config_cafile");
    for name in VARIABLES.iter().chain(npm) {
        environment.insert(name.into(), format!("{run}/{BUNDLE}").into());
    }
    let options = environment.entry("JAVA_TOOL_OPTIONS".into()).or_default();
    options.push(format!(" -Djavax.net.ssl.trustStore={run}/{JAVA_STORE}"));
}

fn pem(certificate: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = certificate.chunks(48).map(|it| BASE64_STANDARD.encode(it)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n")).into()
}

/// A JKS file. Without a password, Java doesn't read the checksum that would end it.
fn java_store(certificates: &[Vec<u8>]) -> Vec<u8> {
    const MAGIC_AND_VERSION: [u8; 8] = [0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2];
    const TRUSTED_ENTRY: u32 = 2;
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let mut store = [&MAGIC_AND_VERSION[..], &(certificates.len() as u32).to_be_bytes()].concat();
    for (alias, certificate) in certificates.iter().enumerate() {
        let (made_at, length) = (0_u64.to_be_bytes(), (certificate.len() as u32).to_be_bytes());
        let head = [&TRUSTED_ENTRY.to_be_bytes()[..], &text(&alias.to_string()), &made_at];
        store.extend([&head.concat(), &text("X.509"), &length[..], certificate].concat());
    }
    store
}
