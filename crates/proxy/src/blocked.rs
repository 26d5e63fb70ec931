//! What the model is told about a host that it couldn't reach.

use std::net::IpAddr;

use shellvet_policy::Mode;
use shellvet_policy::hosts::{HostPattern, Scope};

const ALLOWED: &str = "sandbox.network.allowedDomains";
const DENIED: &str = "sandbox.network.deniedDomains";
const TRUSTED: &str = "sandbox.network.trustedDomains";
const NOT_GRANTED: &str = "this command was not granted it";

/// A connection that the proxy refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedHost {
    /// `host:port`, normalised. It holds only the characters of a host name.
    pub host: String,
    pub reason: BlockReason,
    /// The key of the policy that would permit it, or `mode`.
    pub setting: Option<&'static str>,
    /// What was blocked and why.
    pub message: String,
    /// What to do instead, or what would permit it.
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockReason {
    /// `deniedDomains` names it, or its address.
    Denied,
    /// `allowedDomains` doesn't name it.
    OutsideCeiling,
    /// It is local or private, and `allowedDomains` doesn't spell it out.
    NotPublic { address: Option<IpAddr> },
    /// The command wasn't granted it, and nobody could be asked.
    OutsideGrant,
    /// It was asked about, and not approved.
    Rejected,
}

impl BlockedHost {
    pub(crate) fn new(host: &HostPattern, reason: BlockReason, mode: Mode) -> Self {
        let add = |entry: &HostPattern| {
            format!("Only the user can permit it, by adding \"{entry}\" to {ALLOWED}.")
        };
        let ask = format!("Call again with \"hosts\": [\"{host}\"] to ask for it");
        let (why, setting, remedy) = match reason {
            BlockReason::Denied => (
                "the policy denies it",
                Some(DENIED),
                format!("Only the user can take it out of {DENIED}."),
            ),
            BlockReason::OutsideCeiling => {
                ("the policy doesn't allow it", Some(ALLOWED), add(host))
            }
            BlockReason::NotPublic { address } => {
                // A name is enough for a private address, and outlasts it.
                let address = address.filter(|address| Scope::of(*address) != Scope::Private);
                let place = address.zip(host.port()).map(|(ip, port)| HostPattern::at(ip, port));
                ("it is not a public address", Some(ALLOWED), add(place.as_ref().unwrap_or(host)))
            }
            BlockReason::OutsideGrant if mode == Mode::Plan => (
                "plan mode has no network",
                Some("mode"),
                "The user can switch to workspace mode.".into(),
            ),
            // Auto mode gives executed code no trusted domains.
            BlockReason::OutsideGrant if mode == Mode::Auto => (NOT_GRANTED, None, ask + "."),
            BlockReason::OutsideGrant => {
                (NOT_GRANTED, Some(TRUSTED), format!("{ask}, or the user can add it to {TRUSTED}."))
            }
            BlockReason::Rejected => {
                ("the user didn't approve it", None, "Do without this host.".into())
            }
        };
        let message = format!("The sandbox blocked {host}: {why}.");
        Self { host: host.to_string(), reason, setting, message, remedy }
    }
}
