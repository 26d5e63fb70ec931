//! The URLs in a setting.

use http::Uri;
use percent_encoding::percent_decode_str;
use shellvet_policy::hosts::HostPattern;

/// Where a registry is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// With its port.
    pub host: HostPattern,
    pub is_tls: bool,
    pub path: String,
}

/// An address, and the `user:password` that was written in it.
pub type Found = (Address, Option<String>);

impl Address {
    /// Reads an HTTP URL, which may follow a prefix as in `sparse+https://` or `name=https://`.
    pub fn parse(word: &str) -> Option<Found> {
        let start = ["https://", "http://"].iter().filter_map(|it| word.find(it)).min()?;
        let uri: Uri = word[start..].parse().ok()?;
        let (authority, is_tls) = (uri.authority()?, uri.scheme_str() == Some("https"));
        let port = authority.port_u16().unwrap_or(if is_tls { 443 } else { 80 });
        let host: HostPattern = format!("{}:{port}", authority.host()).parse().ok()?;
        let login = authority.as_str().rsplit_once('@');
        let login = login.map(|(login, _)| percent_decode_str(login).decode_utf8_lossy().into());
        let is_one = host.domain().is_some() || host.address().is_some();
        is_one.then(|| (Self { host, is_tls, path: uri.path().to_owned() }, login))
    }
}

/// `text` without the logins in its URLs, and those URLs. `None` if a secret might be left.
pub fn without_logins(text: &str) -> Option<(String, Vec<Found>)> {
    let (mut kept, mut found) = (String::new(), Vec::new());
    let after_last_login = text.rsplit('@').next()?;
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        // A password may hold a comma, which also separates Go's proxies.
        let authority = after.split(|c: char| c == '/' || c.is_whitespace()).next()?;
        let host_at = authority.rfind('@').map_or(0, |at| at + 1);
        let end = after[host_at..].find(is_gap).map_or(after.len(), |at| host_at + at);
        let scheme = before.rsplit(|c: char| !c.is_ascii_alphabetic()).next()?;
        let address = Address::parse(&format!("{scheme}://{}", &after[..end]));
        // A mirror's path may hold a second URL, with a login of its own.
        let may_hide_login =
            after[host_at..end].contains("://") && after.len() - host_at > after_last_login.len();
        let is_doubtful = may_hide_login
            || after[..end].contains(['?', '#'])
            || after[host_at..end].contains('@') && authority.contains(':') && host_at == 0;
        if is_doubtful || address.is_none() && scheme.contains("http") {
            return None;
        }
        found.extend(address);
        kept.extend([before, "://", &after[host_at..end]]);
        rest = &after[end..];
    }
    Some((kept + rest, found))
}

/// Whether a list of registries may hold a secret outside any URL. Go reads `me:pw@host` as one.
pub fn has_bare_secret(registries: &str) -> bool {
    let heads = registries.split(is_gap).filter_map(|word| word.split("://").next());
    heads.filter(|head| !head.starts_with(['/', '.', '~'])).any(|it| it.contains(['@', '?', '#']))
}

fn is_gap(c: char) -> bool {
    c.is_whitespace() || c == ',' || c == '|'
}
