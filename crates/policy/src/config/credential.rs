//! An entry of `sandbox.credentials`, as people write it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hosts::HostPattern;
use crate::requests::RequestPattern;

/// With `host` or `preset`, a secret that the proxy sends for a command. With neither, a secret
/// that `command` is handed whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct CredentialConfig {
    /// Only for a call that is this command alone, such as `git push`, and that a person approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Variables of the runner's environment. With `host`, the command gets a stand-in in each.
    pub env: Vec<String>,
    /// The runner's SSH agent, with the user's known hosts.
    pub ssh_agent: bool,
    /// The hosts, requests and variables of a known service, such as `github`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    /// The only host that gets the real value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<HostPattern>,
    /// The only requests that carry the real value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<RequestPattern>,
    /// The only headers that carry it. By default, those named for a key, token or login.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    /// A listed request with no login gets this user and the value, as Basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    /// The value is this file's content. The path is absolute, or starts with `~`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_file: Option<String>,
    /// The value is what this program and its arguments print, outside the sandbox.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub value_command: Vec<String>,
    /// The value is this package manager's own login, for installs. The runner adds such entries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login_of: Option<String>,
}

impl CredentialConfig {
    /// What is wrong with this mix of settings, if anything.
    pub(crate) fn problem(&self) -> Option<&'static str> {
        let (has_host, has_preset) = (self.host.is_some(), self.preset.is_some());
        let is_proxied = has_host || has_preset;
        let sources =
            [self.value_file.is_some(), !self.value_command.is_empty(), self.login_of.is_some()];
        let sources = sources.iter().filter(|is_set| **is_set).count();
        let has_terms =
            !self.requests.is_empty() || !self.headers.is_empty() || self.username.is_some();
        let is_name = |name: &String| !name.is_empty() && !name.contains(['=', '\0']);
        let is_anywhere = |host: &HostPattern| host.to_string().split(':').next() == Some("*");
        let is_rooted = |path: &String| path.starts_with('/') || path.starts_with("~/");
        let is_sent = !self.env.is_empty() || self.username.is_some() || self.login_of.is_some();
        let problems = [
            (!is_proxied && self.command.is_none(), "it needs a host, a preset or a command"),
            (!is_proxied && (has_terms || sources > 0), "its settings need a host"),
            (is_proxied && self.ssh_agent, "sshAgent needs an entry of its own, with a command"),
            (
                has_preset && (has_host || has_terms || self.login_of.is_some()),
                "a preset has its own hosts and requests",
            ),
            (self.host.as_ref().is_some_and(is_anywhere), "its host can't be *"),
            (
                has_host && self.requests.is_empty(),
                "it needs requests, such as [\"GET /**\"]; \"* /**\" is any request",
            ),
            (sources > 1, "it can have only one of valueFile, valueCommand and loginOf"),
            (has_host && !is_sent, "it needs env, to name the variable for its stand-in"),
            (
                has_host && self.env.is_empty() && sources == 0,
                "it needs env, valueFile or valueCommand for its value",
            ),
            (is_proxied && !self.env.iter().all(is_name), "env holds names of variables"),
            (!self.value_file.iter().all(is_rooted), "valueFile starts with / or ~/"),
        ];
        problems.into_iter().find(|(holds, _)| *holds).map(|(_, problem)| problem)
    }
}
