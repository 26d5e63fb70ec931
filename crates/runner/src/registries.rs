//! For `doctor`: whether the proxy would let an approved install reach its registries.

use shellvet_host::setup::Setup;
use shellvet_policy::hosts::HostPattern;
use shellvet_policy::{Grant, Mode};
use shellvet_proxy::{Proxy, Upstream};
use shellvet_sandbox::Site;
use shellvet_sandbox::doctor::{Probe, default_registries};

/// Looks the registries up, and connects to none.
pub async fn examine_registries(setup: &Setup) -> std::io::Result<Probe> {
    let site = Site::for_deciding(setup)?;
    let mut hosts = site.tools.hosts();
    for host in default_registries(&site) {
        hosts.extend((!hosts.contains(&host)).then_some(host));
    }
    let grant = Grant { hosts: vec![HostPattern::ANY.into()], ..Grant::default() };
    let proxy =
        Proxy::new(&site.config.network, &grant, Mode::Workspace, Upstream::from_env(), drop);
    let mut fixes: Vec<_> =
        site.tools.problems.iter().map(|it| format!("{it}, so commands do without it.")).collect();
    let mut blocked = Vec::new();
    for host in &hosts {
        if let Err(why) = proxy.would_reach(host).await {
            blocked.push(host.to_string());
            fixes.push(why);
        }
    }
    let found = match (&hosts[..], &blocked[..]) {
        ([], _) => "none found".to_owned(),
        (_, []) => hosts.iter().map(HostPattern::to_string).collect::<Vec<_>>().join(", "),
        _ => format!("no install can reach {}", blocked.join(", ")),
    };
    let fix = (!fixes.is_empty()).then(|| fixes.join("\n"));
    Ok(Probe { name: "registries", ok: fix.is_none(), required: false, found, fix })
}
