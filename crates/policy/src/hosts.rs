//! Host patterns, as the policy, a grant and the proxy all read them.

mod address;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::address::Scope;

const LOCALHOST: &str = "localhost";
const MAX_NAME_BYTES: usize = 253;

/// `example.com`, `*.example.com`, an IP address or `*`, each with an optional `:port`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    name: Name,
    port: Option<u16>,
    /// It was cut out of a wildcard by [`Self::narrow`], so it reaches no further than that did.
    public_only: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Name {
    Any,
    /// The suffix, with its leading dot.
    Under(String),
    Domain(String),
    Address(IpAddr),
}

impl HostPattern {
    /// `*`: any public address.
    pub const ANY: Self = Self { name: Name::Any, port: None, public_only: false };

    /// One address and port.
    pub fn at(address: IpAddr, port: u16) -> Self {
        Self { name: Name::Address(address.to_canonical()), port: Some(port), public_only: false }
    }

    /// Its port, if it has one.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Its address, if it is one.
    pub fn address(&self) -> Option<IpAddr> {
        match self.name {
            Name::Address(address) => Some(address),
            _ => None,
        }
    }

    /// Its name, if it is one name.
    pub fn domain(&self) -> Option<&str> {
        match &self.name {
            Name::Domain(domain) => Some(domain),
            _ => None,
        }
    }

    /// Where it leads, if its text alone tells: for an address, `localhost` and `*.localhost`.
    pub fn scope(&self) -> Option<Scope> {
        match &self.name {
            Name::Address(address) => Some(Scope::of(*address)),
            Name::Domain(name) | Name::Under(name) => {
                (name == LOCALHOST || name.ends_with(".localhost")).then_some(Scope::Loopback)
            }
            Name::Any => None,
        }
    }

    /// Whether this entry of a ceiling lets `other` through. Unlike [`Self::covers`], `*` stops
    /// short of what is plainly not public.
    pub fn admits(&self, other: &Self) -> bool {
        self.covers(other)
            && (self.name != Name::Any || other.scope().is_none_or(|scope| scope == Scope::Public))
    }

    /// Whether this entry of a ceiling spells out `other`, which lets it lead to a private address.
    pub fn spells_out(&self, other: &Self) -> bool {
        let is_exact = self.domain().is_some() || self.scope().is_some();
        is_exact && !self.public_only && self.covers(other)
    }

    /// The part of `ceiling` that `wanted` names. It reaches nothing that `ceiling` didn't.
    pub fn narrow(ceiling: &[Self], wanted: &[Self]) -> Vec<Self> {
        let mut both = Self::intersect(ceiling, wanted);
        both.retain(|shared| ceiling.iter().any(|entry| entry.admits(shared)));
        for shared in both.iter_mut().filter(|shared| shared.domain().is_some()) {
            shared.public_only = !ceiling.iter().any(|entry| entry.spells_out(shared));
        }
        both
    }

    /// Whether everything that `other` names is also named by this pattern.
    pub fn covers(&self, other: &Self) -> bool {
        (self.port.is_none() || self.port == other.port) && self.name.covers(&other.name)
    }

    /// What both lists name.
    pub fn intersect(left: &[Self], right: &[Self]) -> Vec<Self> {
        let mut both = Vec::new();
        for shared in left.iter().flat_map(|a| right.iter().filter_map(|b| a.overlap(b))) {
            if !both.contains(&shared) {
                both.push(shared);
            }
        }
        both
    }

    fn overlap(&self, other: &Self) -> Option<Self> {
        let port = match (self.port, other.port) {
            (Some(a), Some(b)) if a != b => return None,
            (a, b) => a.or(b),
        };
        let name = if self.name.covers(&other.name) {
            &other.name
        } else if other.name.covers(&self.name) {
            &self.name
        } else {
            return None;
        };
        Some(Self { name: name.clone(), port, public_only: false })
    }
}

impl Name {
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Under(suffix), Self::Under(name) | Self::Domain(name)) => name.ends_with(suffix),
            _ => self == other || (self.is_localhost() && other.is_localhost()),
        }
    }

    /// `localhost`, `127.0.0.1` and `[::1]` stand for each other, as people use them.
    fn is_localhost(&self) -> bool {
        match self {
            Self::Domain(name) => name == LOCALHOST,
            Self::Address(ip) => *ip == Ipv4Addr::LOCALHOST || *ip == Ipv6Addr::LOCALHOST,
            Self::Any | Self::Under(_) => false,
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid =
            || format!("{text:?} is not a host; write example.com, *.example.com or host:port");
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                (host, Some(port.parse().map_err(|_| invalid())?))
            }
            _ => (text, None),
        };
        let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
        let unbracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let name = if host == "*" {
            Name::Any
        } else if let Ok(address) = unbracketed.unwrap_or(&host).parse::<IpAddr>() {
            Name::Address(address.to_canonical())
        } else if address::ends_in_number(&host) {
            Name::Address(address::parse_loose_ipv4(&host).ok_or_else(invalid)?.into())
        } else if let Some(domain) = host.strip_prefix("*.").filter(|domain| is_domain(domain)) {
            Name::Under(format!(".{domain}"))
        } else if is_domain(&host) {
            Name::Domain(host)
        } else {
            return Err(invalid());
        };
        Ok(Self { name, port, public_only: false })
    }
}

fn is_domain(text: &str) -> bool {
    text.len() <= MAX_NAME_BYTES
        && text.split('.').all(|label| {
            !label.is_empty()
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        })
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Name::Any => f.write_str("*"),
            Name::Under(suffix) => write!(f, "*{suffix}"),
            Name::Domain(domain) => f.write_str(domain),
            Name::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Name::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}
