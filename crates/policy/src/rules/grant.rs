//! What the sandbox gives a call, and what it can't give whoever approves.

use super::record::{Record, ceiling_finding};
use crate::Grant;
use crate::config::NetworkConfig;
use crate::effects::Effects;
use crate::hosts::{HostPattern, Scope};
use crate::modes::{Modes, Verdict};

pub fn grant(record: &Record, network: &NetworkConfig, modes: Modes, unsandboxed: bool) -> Grant {
    if unsandboxed {
        let hosts = vec![HostPattern::ANY.to_string()];
        return Grant { write: true, hosts, unsandboxed, ..Grant::default() };
    }
    let named = || {
        let hosts: Option<Vec<_>> = record.hosts.iter().map(|(host, _)| host.clone()).collect();
        hosts.filter(|all| !all.contains(&HostPattern::ANY)).unwrap_or(vec![HostPattern::ANY])
    };
    let changes = record.effects.exceeds(Effects::NETWORK);
    let (write, wanted) = match modes.read_only() {
        _ if modes.is_yolo() => (true, vec![HostPattern::ANY]),
        Some(_) => (false, named()),
        None if record.effects.has(Effects::NETWORK) => (changes, named()),
        None if changes => (true, network.trusted_domains.clone()),
        None => (false, Vec::new()),
    };
    let hosts = HostPattern::intersect(&network.allowed_domains, &wanted);
    let hosts =
        hosts.iter().filter(|host| !is_denied(network, host)).map(HostPattern::to_string).collect();
    let paths = if record.verdict() == Verdict::Ask { record.paths.clone() } else { Vec::new() };
    // Through a socket, code could change what a read-only mode keeps it from.
    let is_confined = modes.read_only().is_some() && record.effects.has(Effects::EXECUTE);
    let sockets = if is_confined { Vec::new() } else { network.allow_unix_sockets.clone() };
    Grant { write, hosts, paths, sockets, unsandboxed, credentials: Vec::new() }
}

fn is_denied(network: &NetworkConfig, host: &HostPattern) -> bool {
    network.denied_domains.iter().any(|denied| denied.covers(host))
}

/// Nobody is asked to approve what would fail anyway.
pub fn deny_undeliverable(record: &mut Record, network: &NetworkConfig, modes: Modes) {
    if let Some(span) = record.unwritable.filter(|_| modes.sandboxed) {
        let message = "is outside the paths that the sandbox can make writable";
        record.add(ceiling_finding(
            "not-writable",
            message,
            "filesystem.allowWrite or askWrite",
            span,
        ));
    }
    let within = if modes.sandboxed { HostPattern::narrow } else { HostPattern::intersect };
    for (host, span) in record.hosts.clone() {
        let host = host.unwrap_or(HostPattern::ANY);
        // Loopback is also the session's own.
        if host.scope() == Some(Scope::Loopback) {
            continue;
        } else if is_denied(network, &host) {
            let message = "is a host that the policy denies";
            record.add(ceiling_finding("denied-host", message, "network.deniedDomains", span));
        } else if within(&network.allowed_domains, &[host]).is_empty() {
            let message = "needs a host that the policy doesn't allow";
            record.add(ceiling_finding(
                "host-not-allowed",
                message,
                "network.allowedDomains",
                span,
            ));
        }
    }
}
