//! What the model is told about a host that it couldn't reach.

use std::net::IpAddr;

use shellvet_policy::Mode;
use shellvet_policy::hosts::{HostPattern, Scope};
use shellvet_policy::requests::Request;

const ALLOWED: &str = "sandbox.network.allowedDomains";
const DENIED: &str = "sandbox.network.deniedDomains";
const TRUSTED: &str = "sandbox.network.trustedDomains";
const RULES: &str = "sandbox.network.rules";
const CREDENTIALS: &str = "sandbox.credentials";
/// A longer request is cut short in a message, and so is never asked about.
pub(crate) const MAX_REQUEST_CHARS: usize = 400;
const NOT_GRANTED: &str = "this command was not granted it";

/// A connection or request that the proxy refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedHost {
    /// `host:port`, normalised. It holds only the characters of a host name.
    pub host: String,
    /// The method and path, if it is one request. It holds only visible ASCII and spaces.
    pub request: Option<String>,
    pub reason: BlockReason,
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
    /// The host was granted, but not what was sent to it.
    Request,
}

impl BlockedHost {
    pub(crate) fn new(host: &HostPattern, reason: BlockReason, mode: Mode) -> Self {
        let add = |entry: &HostPattern| {
            format!("Only the user can permit it, by adding \"{entry}\" to {ALLOWED}.")
        };
        let ask = format!("Call again with \"hosts\": [\"{host}\"] to ask for it");
        let (why, remedy) = match reason {
            BlockReason::Denied => {
                ("the policy denies it", format!("Only the user can take it out of {DENIED}."))
            }
            BlockReason::OutsideCeiling => ("the policy doesn't allow it", add(host)),
            BlockReason::NotPublic { address } => {
                // A name is enough for a private address, and outlasts it.
                let address = address.filter(|address| Scope::of(*address) != Scope::Private);
                let place = address.zip(host.port()).map(|(ip, port)| HostPattern::at(ip, port));
                ("it is not a public address", add(place.as_ref().unwrap_or(host)))
            }
            BlockReason::OutsideGrant if mode == Mode::Plan => {
                ("plan mode has no network", "The user can switch to workspace mode.".into())
            }
            // Auto mode gives executed code no trusted domains.
            BlockReason::OutsideGrant if mode == Mode::Auto => (NOT_GRANTED, ask + "."),
            BlockReason::OutsideGrant => {
                (NOT_GRANTED, format!("{ask}, or the user can add it to {TRUSTED}."))
            }
            BlockReason::Rejected | BlockReason::Request => {
                ("the user didn't approve it", "Do without this host.".into())
            }
        };
        let message = format!("The sandbox blocked {host}: {why}.");
        Self { host: host.to_string(), request: None, reason, message, remedy }
    }
}

/// What is wrong with a request to a host that was granted.
#[derive(Clone, Debug)]
pub(crate) enum RequestFault {
    OutsideRules,
    Rejected,
    /// With its credential's name, if the command has that credential.
    StrayStandIn(Option<String>),
    /// The credential's name, and why.
    NoValue(String, String),
    /// The server wanted a login, and this credential doesn't list the request.
    NotLoggedIn(String),
    OtherHost,
    NotHttp,
    /// Why TLS with the client failed.
    Handshake(String),
    /// Why TLS with the server failed.
    Unverified(String),
}

impl BlockedHost {
    pub(crate) fn of_request(
        host: &HostPattern,
        request: Option<&Request>,
        fault: RequestFault,
    ) -> Self {
        let widen = |setting| format!("Only the user can permit it, in {setting}.");
        let (why, remedy) = match fault {
            RequestFault::OutsideRules => {
                ("no rule for this host lists it".to_owned(), widen(RULES))
            }
            RequestFault::Rejected => {
                ("the user didn't approve it".into(), "Do without this request.".into())
            }
            RequestFault::StrayStandIn(Some(name)) => (
                format!("it carries the stand-in for {name}, which may not be sent there"),
                format!(
                    "Send it in a login header, over HTTPS, on a request that the grant lists. \
                     The user can list more in {CREDENTIALS}."
                ),
            ),
            RequestFault::StrayStandIn(None) => (
                "it carries a stand-in for a credential that this call wasn't granted".into(),
                "Use the credential's variable, in a call whose hosts include its host.".into(),
            ),
            RequestFault::NoValue(name, why) => (
                format!("the runner can't use {name}: {why}"),
                "Only the user can provide it.".into(),
            ),
            RequestFault::NotLoggedIn(name) => (
                format!("it needs a login, and {name} goes only with listed requests over HTTPS"),
                widen(CREDENTIALS),
            ),
            RequestFault::OtherHost => (
                "a request names another host than its connection".into(),
                "Connect to the host that the request is for.".into(),
            ),
            RequestFault::NotHttp => {
                ("a host with request rules takes only HTTP".into(), widen(RULES))
            }
            RequestFault::Handshake(why) => (
                format!("the proxy opens its TLS, and the program didn't accept that ({why})"),
                "Have it trust the file in $SSL_CERT_FILE, and allow HTTP/1.1.".into(),
            ),
            RequestFault::Unverified(why) => (
                format!("the host can't be verified ({why})"),
                "The user can name its certificate authority in the runner's SSL_CERT_FILE.".into(),
            ),
        };
        let request = request.map(|it| format!("{:.MAX_REQUEST_CHARS$}", it.to_string()));
        let what = request.as_ref().map_or(host.to_string(), |it| format!("{it} at {host}"));
        let message = format!("The sandbox blocked {what}: {why}.");
        Self { host: host.to_string(), request, reason: BlockReason::Request, message, remedy }
    }
}
