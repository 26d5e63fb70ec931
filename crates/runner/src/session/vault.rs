//! What a session keeps from its commands: the real values of credentials, and the key with which
//! the proxy opens TLS.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use shellvet_host::files::random_name;
use shellvet_host::setup::read_text;
use shellvet_host::tools::{Login, Scheme};
use shellvet_policy::credentials::{Credential, ValueSource};
use shellvet_policy::paths::expand_home;
use shellvet_proxy::{self as proxy, Authority, STAND_IN_PREFIX};
use shellvet_sandbox::{Site, host_program};

use super::Session;

/// Long enough to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Vault {
    pub credentials: Vec<Credential>,
    /// By variable. Each lasts for the session, so that a command can save one for a later call.
    pub stand_ins: BTreeMap<String, String>,
    /// Made for the first command that needs it.
    authority: OnceLock<Arc<Authority>>,
}

impl Vault {
    pub fn new(site: &Site) -> io::Result<Self> {
        let stand_in =
            |name: &String| Ok((name.clone(), STAND_IN_PREFIX.to_owned() + &random_name(16)?));
        let stand_ins = site.proxied_variables().map(stand_in).collect::<io::Result<_>>()?;
        Ok(Self { credentials: site.credentials.clone(), stand_ins, authority: OnceLock::new() })
    }

    pub fn make_authority(&self, site: &Site) -> io::Result<&Authority> {
        if let Some(made) = self.authority.get() {
            return Ok(made);
        }
        let made = Arc::new(Authority::new(&site.certificates().collect::<Vec<_>>())?);
        Ok(self.authority.get_or_init(|| made))
    }

    pub fn authority(&self) -> Option<Arc<Authority>> {
        self.authority.get().cloned()
    }
}

impl Session {
    /// `credential`, as one command's proxy has it.
    pub(super) fn for_proxy(&self, credential: &Credential) -> proxy::Credential {
        let stand_ins = credential.entry.env.iter().filter_map(|it| self.0.vault.stand_ins.get(it));
        let login = login(&self.0.site, credential).map(|login| match &login.scheme {
            Scheme::Basic(user) => proxy::Login::Basic(user.clone()),
            Scheme::Prefixed(prefix) => proxy::Login::Prefixed(prefix),
        });
        let (session, own) = (self.clone(), credential.clone());
        proxy::Credential::new(credential, stand_ins.cloned().collect(), login, move || {
            let (session, own) = (session.clone(), own.clone());
            async move { value(&session.0.site, &own).await }
        })
    }
}

fn login<'a>(site: &'a Site, credential: &Credential) -> Option<&'a Login> {
    site.tools.logins.iter().find(|login| login.entry() == credential.entry)
}

/// Read anew for each command, since tokens expire. An error never holds any of it.
async fn value(site: &Site, credential: &Credential) -> Result<String, String> {
    let mut problems = Vec::new();
    for source in &credential.sources {
        let (place, found) = match source {
            ValueSource::Variable(name) => {
                (name, env::var(name).map_err(|_| "it isn't set".into()))
            }
            ValueSource::File(path) => {
                let text = read_text(expand_home(path, &site.home).as_ref());
                (path, text.map_err(|error| error.to_string()))
            }
            ValueSource::Command(words) => {
                (&words[0], printed(site, words).await.map_err(|error| error.to_string()))
            }
            ValueSource::Login => {
                let found = login(site, credential).map(|login| login.value.clone());
                (&"loginOf".to_owned(), found.ok_or("the settings have no such login".to_owned()))
            }
        };
        match found {
            Ok(value) if !value.trim().is_empty() => return Ok(value),
            Ok(_) => problems.push(format!("{place}: it is empty")),
            Err(problem) => problems.push(format!("{place}: {problem}")),
        }
    }
    Err(problems.join("; "))
}

async fn printed(site: &Site, words: &[String]) -> io::Result<String> {
    let mut command = tokio::process::Command::from(host_program(site, &words[0])?);
    command.args(&words[1..]).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let output =
        tokio::time::timeout(COMMAND_TIMEOUT, command.spawn()?.wait_with_output()).await??;
    if !output.status.success() {
        return Err(io::Error::other(format!("it ended with {}", output.status)));
    }
    String::from_utf8(output.stdout).map_err(|_| io::Error::other("it printed no text"))
}
