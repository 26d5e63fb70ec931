//! What a command is handed for the credentials in its grant.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, io};

use shellvet_host::protocol::RunParams;
use shellvet_policy::credentials::Credential;
use shellvet_sandbox::{Credentials, Environment};

use super::Session;
use super::admission::Admitted;
use super::network::may_ask_about_hosts;

#[derive(Default)]
pub struct Given {
    /// For the audit log.
    pub names: Vec<String>,
    pub environment: Environment,
    /// Set if it has a credential that is tied to its command, and must be kept from the others.
    pub secrets: Option<Credentials>,
    /// What it must trust, if the proxy may open its TLS.
    pub trusted: Option<Arc<[Vec<u8>]>>,
}

impl Session {
    /// One that is tied to a command also needs a person's approval.
    pub(super) fn usable<'a>(
        &'a self,
        admitted: &'a Admitted,
    ) -> impl Iterator<Item = &'a Credential> {
        self.0.vault.credentials.iter().filter(|credential| {
            admitted.decision.grant.credentials.contains(&credential.granted())
                && (admitted.approved || credential.entry.command.is_none())
        })
    }

    pub(super) fn give(&self, admitted: &Admitted, params: &RunParams) -> io::Result<Given> {
        let (site, vault, grant) = (&self.0.site, &self.0.vault, &admitted.decision.grant);
        let (proxied, whole): (Vec<_>, Vec<_>) =
            self.usable(admitted).partition(|credential| credential.entry.host.is_some());
        let mut given = Given::default();
        for credential in &proxied {
            given.names.push(credential.name());
            if credential.entry.command.is_some() {
                given.secrets.get_or_insert_default();
            }
            let stand_ins = vault.stand_ins.iter().filter(|it| credential.entry.env.contains(it.0));
            given.environment.extend(stand_ins.map(|(name, text)| (name.into(), text.into())));
        }
        whole.into_iter().for_each(|credential| given.hand_over(credential));
        given.names.dedup();

        let may_ask = may_ask_about_hosts(admitted) && params.ask_hosts && !grant.unsandboxed;
        let mut rules = site.config.network.rules.iter();
        if !proxied.is_empty() || rules.any(|rule| may_ask || grant.reaches(&rule.host)) {
            given.trusted = Some(vault.make_authority(site)?.trusted());
        }
        Ok(given)
    }
}

impl Given {
    fn hand_over(&mut self, credential: &Credential) {
        let name = credential.entry.env.first();
        let Some(value) = env::var_os(name.map_or("SSH_AUTH_SOCK", String::as_str)) else { return };
        let secrets = self.secrets.get_or_insert_default();
        match name {
            Some(name) => drop(self.environment.insert(name.into(), value)),
            None => secrets.ssh_agent = Some(PathBuf::from(value)),
        }
        self.names.push(credential.name());
    }
}
