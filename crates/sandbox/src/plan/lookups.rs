//! The files that lead a command's name lookups to the session's own name server.

use std::ffi::OsString;
use std::fs;
use std::net::IpAddr;

use shellvet_host::paths::trace;

use super::layout::Layout;
use crate::wire::Mount;

pub fn files(layout: &Layout) -> Vec<(OsString, Mount)> {
    let replace = |path: &str, change: fn(&str) -> String| {
        let end = trace(path.as_ref()).end;
        // Where the sandbox has no such file, lookups go to that server anyway.
        (layout.shows(end.to_str()?) && !layout.is_writable(&end)).then_some(())?;
        let text = fs::read_to_string(&end).ok()?;
        let own = Some(change(&text)).filter(|own| *own != text)?;
        Some((end.into(), Mount::File(own)))
    };
    let server = replace("/etc/resolv.conf", |_| "nameserver 127.0.0.1\n".to_owned());
    server.into_iter().chain(replace("/etc/hosts", without_other_hosts)).collect()
}

/// With the address of another host, a command would connect without saying which name it means.
fn without_other_hosts(hosts: &str) -> String {
    let is_other = |line: &&str| {
        let address = line.split_whitespace().next().and_then(|it| it.parse::<IpAddr>().ok());
        address.is_some_and(|it| !it.is_loopback() && !it.is_unspecified() && !it.is_multicast())
    };
    hosts.split_inclusive('\n').filter(|line| !is_other(line)).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_this_machines_names_keep_their_addresses() {
        let own = "# a comment\n127.0.0.1 localhost app.test\n::1\tlocalhost\n0.0.0.0 ads.test\n";
        assert_eq!(super::without_other_hosts(&format!("10.0.0.7 db\r\n{own} fd00::7 db")), own);
    }
}
