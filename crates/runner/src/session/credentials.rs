//! The secrets that the policy gives to a named command.

use std::env;
use std::path::PathBuf;

use shellvet_policy::Call;
use shellvet_sandbox::Environment;

use super::admission::Admitted;

#[derive(Default)]
pub struct Given {
    /// For the audit log.
    pub names: Vec<String>,
    pub environment: Environment,
    /// The host's socket.
    pub ssh_agent: Option<PathBuf>,
}

impl Given {
    /// None, unless a person approved a call that is one named command and nothing else.
    pub fn to(admitted: &Admitted, call: &Call) -> Self {
        let Admitted { policy, context, approved, .. } = admitted;
        let entries = policy.config().sandbox.credentials.iter();
        let mut given = Self::default();
        for entry in
            entries.filter(|entry| *approved && policy.is_only(call, context, &entry.command))
        {
            for (name, value) in
                entry.env.iter().filter_map(|name| Some((name, env::var_os(name)?)))
            {
                given.names.push(name.clone());
                given.environment.insert(name.into(), value);
            }
            if let Some(socket) = env::var_os("SSH_AUTH_SOCK").filter(|_| entry.ssh_agent) {
                given.names.push("SSH agent".to_owned());
                given.ssh_agent = Some(socket.into());
            }
        }
        given
    }
}
