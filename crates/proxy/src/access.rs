//! Which names and addresses a command may reach. Pure: it neither looks up nor connects.
//!
//! Only the ceiling, which a person wrote, opens what isn't public. A grant can't: the model chose
//! its words.

use std::net::IpAddr;

use shellvet_policy::config::NetworkConfig;
use shellvet_policy::hosts::{HostPattern, Scope};

use super::{BlockReason, Target};

/// Endings that only a local network resolves.
const LOCAL_SUFFIXES: [&str; 5] = [".internal", ".local", ".localdomain", ".lan", ".arpa"];

pub(crate) struct Access {
    allowed: Vec<HostPattern>,
    denied: Vec<HostPattern>,
    granted: Vec<HostPattern>,
}

impl Access {
    pub fn new(ceiling: &NetworkConfig, granted: &[String]) -> Self {
        Self {
            allowed: ceiling.allowed_domains.clone(),
            denied: ceiling.denied_domains.clone(),
            granted: granted.iter().filter_map(|host| host.parse().ok()).collect(),
        }
    }

    /// The check before any lookup. `OutsideGrant` is the one refusal that a person can lift.
    pub fn check_name(&self, host: &HostPattern) -> Result<(), BlockReason> {
        if self.is_denied(host) {
            Err(BlockReason::Denied)
        } else if !self.allowed.iter().any(|entry| entry.admits(host)) {
            Err(match host.scope() {
                None | Some(Scope::Public) => BlockReason::OutsideCeiling,
                Some(_) => BlockReason::NotPublic { address: host.address() },
            })
        } else if self.is_granted(host) {
            Ok(())
        } else {
            Err(BlockReason::OutsideGrant)
        }
    }

    /// Those of `found` that may be dialled for a target whose name has passed.
    pub fn filter(&self, target: &Target, found: &[IpAddr]) -> Result<Vec<IpAddr>, BlockReason> {
        let mut refusal = None;
        let mut permitted = Vec::new();
        for &address in found {
            match self.check_address(target, address) {
                Ok(()) => permitted.push(address),
                Err(reason) => refusal = refusal.or(Some(reason)),
            }
        }
        refusal.filter(|_| permitted.is_empty()).map_or(Ok(permitted), Err)
    }

    /// The names that the ceiling spells out for `port`, the granted ones first. A tunnel to one of
    /// them carries any other name that is served at the same address, so refusing that name would
    /// guard nothing.
    pub fn named_on(&self, port: u16) -> Vec<Target> {
        let entries = self.allowed.iter().filter(|entry| entry.scope().is_none());
        let targets = entries.filter_map(|entry| Target::new(entry.domain()?, port).ok());
        let mut named: Vec<_> = targets
            .filter(|it| self.is_spelled_out(&it.host) && !self.is_denied(&it.host))
            .collect();
        named.sort_by_key(|it| !self.is_granted(&it.host));
        named
    }

    /// An upstream proxy picks the address itself, so each that we know of must pass. Behind one,
    /// public names often don't resolve at all.
    pub fn check_delegated(&self, target: &Target, found: &[IpAddr]) -> Result<(), BlockReason> {
        let looks_local = target.host.domain().is_some_and(|name| {
            !name.contains('.') || LOCAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        });
        if found.is_empty() && looks_local && !self.is_spelled_out(&target.host) {
            return Err(BlockReason::NotPublic { address: None });
        }
        found.iter().try_for_each(|&address| self.check_address(target, address))
    }

    fn check_address(&self, target: &Target, address: IpAddr) -> Result<(), BlockReason> {
        let place = HostPattern::at(address, target.port);
        if self.is_denied(&place) {
            return Err(BlockReason::Denied);
        }
        let scope = Scope::of(address);
        let is_named = self.is_spelled_out(&target.host);
        let is_permitted = scope == Scope::Public
            // Whoever runs a name's DNS can point it anywhere, so a name in the ceiling opens a
            // company's network, but not this machine or its cloud's metadata.
            || is_named && (scope == Scope::Private || target.host.scope() == Some(scope))
            || self.is_spelled_out(&place) && (is_named || self.is_granted(&place));
        if is_permitted { Ok(()) } else { Err(BlockReason::NotPublic { address: Some(address) }) }
    }

    fn is_denied(&self, host: &HostPattern) -> bool {
        self.denied.iter().any(|entry| entry.covers(host))
    }

    fn is_granted(&self, host: &HostPattern) -> bool {
        self.granted.iter().any(|entry| entry.covers(host))
    }

    fn is_spelled_out(&self, host: &HostPattern) -> bool {
        self.allowed.iter().any(|entry| entry.spells_out(host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(allowed: &str, denied: &str, granted: &str) -> Access {
        let list = |text: &str| text.split_whitespace().map(|it| it.parse().unwrap()).collect();
        Access { allowed: list(allowed), denied: list(denied), granted: list(granted) }
    }

    fn addresses(text: &str) -> Vec<IpAddr> {
        text.split_whitespace().map(|it| it.parse().unwrap()).collect()
    }

    #[test]
    fn names_and_addresses_meet_the_ceiling_and_the_grant() {
        // allowed | denied | granted | host, on port 443 | its address | outcome
        let cases = "
            *                |               | *             | example.com     | 8.8.8.8      | ok
            *                |               |               | example.com     | 8.8.8.8      | OutsideGrant
            *                |               | example.com   | EXAMPLE.com.    | 8.8.8.8      | ok
            *                |               | example.com   | a.example.com   | 8.8.8.8      | OutsideGrant
            *.example.com    |               | *             | a.b.example.com | 8.8.8.8      | ok
            *.example.com    |               | *             | example.com     | 8.8.8.8      | OutsideCeiling
            *.example.com    |               | *             | notexample.com  | 8.8.8.8      | OutsideCeiling
            example.com:80   |               | *             | example.com     | 8.8.8.8      | OutsideCeiling
            example.com      |               | *             | 8.8.8.8         | 8.8.8.8      | OutsideCeiling
            example.com      | example.com   | *             | Example.Com.    | 8.8.8.8      | Denied
            *                | *:443         | *             | example.com     | 8.8.8.8      | Denied
            *                | 8.8.8.8       | *             | example.com     | 8.8.8.8      | Denied
            *                | 8.8.8.8       | *             | 0x8080808       | 8.8.8.8      | Denied
            *                |               | *             | example.com     | 127.0.0.1    | NotPublic
            *                |               | *             | example.com     | 10.0.0.1     | NotPublic
            *                |               | *             | example.com     | ::ffff:a00:1 | NotPublic
            *                |               | example.com   | example.com     | 10.0.0.1     | NotPublic
            *                |               | localhost:443 | localhost       | 127.0.0.1    | NotPublic
            *                |               | 169.254.0.1   | 169.254.0.1     | 169.254.0.1  | NotPublic
            *                |               |               | 2130706433      | 127.0.0.1    | NotPublic
            *                |               | *             | 0               | 0.0.0.0      | NotPublic
            *.example.com    |               | *             | a.example.com   | 10.0.0.1     | NotPublic
            example.com      |               | *             | example.com     | 10.0.0.1     | ok
            example.com      |               | *             | example.com     | 127.0.0.1    | NotPublic
            example.com      |               | *             | example.com     | 169.254.0.1  | NotPublic
            a.test 127.0.0.1 |               | a.test        | a.test          | 127.0.0.1    | ok
            * localhost      |               | example.com   | example.com     | 127.0.0.1    | NotPublic
            * 10.0.0.1       |               | *             | example.com     | 10.0.0.1     | ok
            localhost:443    |               | *             | localhost       | ::1          | ok
            localhost:443    |               | localhost     | 127.0.0.1       | 127.0.0.1    | ok
            localhost:443    |               |               | localhost       | 127.0.0.1    | OutsideGrant
            localhost:80     |               | *             | localhost       | 127.0.0.1    | NotPublic
            localhost        | 127.0.0.1     | *             | ::1             | ::1          | Denied
            *.localhost      |               | *             | app.localhost   | 127.0.0.1    | ok
            169.254.0.1      |               | *             | 169.254.0.1     | 169.254.0.1  | ok";
        for case in cases.trim().lines() {
            let cells: Vec<_> = case.split('|').map(str::trim).collect();
            let access = access(cells[0], cells[1], cells[2]);
            let target = Target::new(cells[3], 443).unwrap();
            let outcome = access
                .check_name(&target.host)
                .and_then(|()| access.filter(&target, &addresses(cells[4])))
                .map_or_else(|reason| format!("{reason:?}"), |_| "ok".into());
            assert!(outcome.starts_with(cells[5]), "{case}: {outcome}");
        }
    }

    #[test]
    fn only_the_public_addresses_of_a_name_are_dialled() {
        let target = Target::new("example.com", 443).unwrap();
        let found = addresses("127.0.0.1 8.8.8.8 fe80::1");
        assert_eq!(access("*", "", "*").filter(&target, &found), Ok(addresses("8.8.8.8")));
    }

    #[test]
    fn an_upstream_proxy_is_given_no_name_that_may_be_local() {
        let passes = |allowed, name, found| {
            let target = Target::new(name, 443).unwrap();
            access(allowed, "", "*").check_delegated(&target, &addresses(found)).is_ok()
        };
        assert!(passes("*", "example.com", ""));
        assert!(passes("wiki", "wiki", ""));
        assert!(!passes("*", "example.com", "8.8.8.8 10.0.0.1"));
        assert!(!passes("*", "wiki", ""));
        assert!(!passes("*", "metadata.example.internal", ""));
    }
}
