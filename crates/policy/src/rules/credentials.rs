//! Which credentials a call can use.

use super::record::Record;
use crate::credentials::Credential;
use crate::effects::Effects;
use crate::hosts::HostPattern;
use crate::modes::{Modes, Verdict};
use crate::{Grant, GrantedCredential};

/// `is_only` says whether the call is one plain command that a pattern covers.
pub fn granted(
    credentials: &[Credential],
    record: &Record,
    grant: &Grant,
    modes: Modes,
    is_only: impl Fn(&str) -> bool,
) -> Vec<GrantedCredential> {
    let installs_with = |tool: &str| {
        let runs =
            |name: &Option<String>| name.iter().any(|it| it.rsplit('/').next() == Some(tool));
        record.effects.has(Effects::INSTALLS)
            || (record.effects.has(Effects::NETWORK) || modes.is_yolo())
                && record.commands.iter().filter_map(|it| it.argv.first()).any(runs)
    };
    let is_for_call = |Credential { entry, .. }: &&Credential| {
        record.verdict() != Verdict::Deny
            && entry.host.as_ref().is_none_or(|host| grant.reaches(host))
            && entry.login_of.as_deref().is_none_or(installs_with)
            // Only a call that asks can be approved.
            && entry.command.iter().all(|it| record.verdict() == Verdict::Ask && is_only(it))
    };
    credentials.iter().filter(is_for_call).map(Credential::granted).collect()
}

impl Grant {
    /// Whether the proxy would take the call to any part of `host`.
    pub fn reaches(&self, host: &HostPattern) -> bool {
        let granted: Vec<_> = self.hosts.iter().filter_map(|host| host.parse().ok()).collect();
        !self.unsandboxed && !HostPattern::narrow(&granted, std::slice::from_ref(host)).is_empty()
    }
}
