//! Puts real values in the place of stand-ins.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use memchr::memmem;
use shellvet_policy::config::CredentialConfig;
use tokio::sync::OnceCell;

use super::Callback;
use super::blocked::RequestFault;
use super::secret::Secret;

/// Every stand-in starts with this, so that one is known wherever it turns up.
pub const STAND_IN_PREFIX: &str = "shellvet_stand_in_";
/// Unless an entry lists its headers, a header's name must have one of these. A server may store
/// and publish the others.
const LOGIN_WORDS: [&str; 6] = ["auth", "token", "key", "secret", "cookie", "credential"];

/// How the proxy logs in a listed request that has no login of its own.
#[derive(Clone, Debug)]
pub enum Login {
    /// With the value as the password of this user.
    Basic(String),
    /// With the value after this text.
    Prefixed(&'static str),
}

/// A credential that one command can use.
pub struct Credential {
    pub(crate) name: String,
    pub(crate) entry: CredentialConfig,
    stand_ins: Vec<String>,
    pub(crate) login: Option<Login>,
    fetch: Callback<(), Result<String, String>>,
    secret: OnceCell<Result<Arc<Secret>, String>>,
}

impl Credential {
    /// `fetch` gives the value, or why there is none. It is called at the first request to the host.
    pub fn new<F>(
        credential: &shellvet_policy::credentials::Credential,
        stand_ins: Vec<String>,
        login: Option<Login>,
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, String>> + Send + 'static,
    {
        let (name, entry) = (credential.name(), credential.entry.clone());
        let login = login.or(entry.username.clone().map(Login::Basic));
        let fetch: Callback<_, _> = Box::new(move |()| Box::pin(fetch()));
        Self { name, entry, stand_ins, login, fetch, secret: OnceCell::new() }
    }

    pub(crate) async fn secret(&self) -> Result<&Arc<Secret>, RequestFault> {
        let username = match &self.login {
            Some(Login::Basic(username)) => Some(username.as_str()),
            _ => None,
        };
        let fetch = || async { Ok(Arc::new(Secret::new(&(self.fetch)(()).await?, username)?)) };
        let no_value = |why: &String| RequestFault::NoValue(self.name.clone(), why.clone());
        self.secret.get_or_init(fetch).await.as_ref().map_err(no_value)
    }

    fn goes_in(&self, header: &HeaderName) -> bool {
        match &self.entry.headers[..] {
            [] => LOGIN_WORDS.iter().any(|word| header.as_str().contains(word)),
            listed => listed.iter().any(|name| header == name.as_str()),
        }
    }
}

pub(crate) fn has_stand_in(text: &[u8]) -> bool {
    memmem::find(text, STAND_IN_PREFIX.as_bytes()).is_some()
}

/// Swaps the stand-ins in `headers`. Each must be of one of `usable`, out of `all`.
pub(crate) async fn swap(
    headers: &mut HeaderMap,
    usable: &[&Credential],
    all: &[Credential],
) -> Result<(), RequestFault> {
    for (name, value) in headers.iter_mut() {
        let basic = basic_login(value);
        let written = basic.as_deref().unwrap_or(value.as_bytes());
        if !has_stand_in(written) {
            continue;
        }
        let mut text = String::from_utf8_lossy(written).into_owned();
        for credential in usable.iter().filter(|it| it.goes_in(name)) {
            for stand_in in &credential.stand_ins {
                if text.contains(stand_in) {
                    text = text.replace(stand_in, &credential.secret().await?.value);
                }
            }
        }
        if has_stand_in(text.as_bytes()) {
            return Err(stray(&text, all));
        }
        *value = header_value(if basic.is_some() { basic_header(&text) } else { text });
    }
    Ok(())
}

/// Logs a request in with the first of `usable` that does so, unless the request has a login.
pub(crate) async fn log_in(
    headers: &mut HeaderMap,
    usable: &[&Credential],
) -> Result<(), RequestFault> {
    let first = usable.iter().find_map(|it| Some((it, it.login.as_ref()?)));
    if let Some((credential, login)) = first.filter(|_| !headers.contains_key(AUTHORIZATION)) {
        let value = &credential.secret().await?.value;
        let text = match login {
            Login::Basic(username) => basic_header(&format!("{username}:{value}")),
            Login::Prefixed(prefix) => format!("{prefix}{value}"),
        };
        headers.insert(AUTHORIZATION, header_value(text));
    }
    Ok(())
}

/// The fault of sending the stand-in that `text` holds.
pub(crate) fn stray(text: &str, all: &[Credential]) -> RequestFault {
    let owner = all.iter().find(|it| it.stand_ins.iter().any(|own| text.contains(own)));
    RequestFault::StrayStandIn(owner.map(|it| it.name.clone()))
}

fn basic_login(value: &HeaderValue) -> Option<Vec<u8>> {
    let (scheme, encoded) = value.as_bytes().split_at_checked("basic ".len())?;
    scheme
        .eq_ignore_ascii_case(b"basic ")
        .then(|| BASE64_STANDARD.decode(encoded.trim_ascii()).ok())?
}

fn basic_header(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

/// A secret has no control character, and the rest of `text` came from a header.
fn header_value(text: String) -> HeaderValue {
    HeaderValue::try_from(text).unwrap_or(HeaderValue::from_static(""))
}
