//! Claude Code's `sandbox`. It has the shape of srt's settings, but some lists mean something else.

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{Imported, List, strings};

/// A relative path starts from `root`.
pub fn convert(sandbox: &Value, root: &str, imported: &mut Imported) -> anyhow::Result<()> {
    ensure!(sandbox.is_object() || sandbox.is_null(), "sandbox is not an object");
    // Where it is left out, another file may switch the sandbox on.
    if sandbox["enabled"] == false {
        imported.skip("sandbox", "it is switched off");
        return Ok(());
    }
    network(&sandbox["network"], imported)?;
    filesystem(&sandbox["filesystem"], root, imported)?;
    credentials(&sandbox["credentials"], root, imported)?;
    imported.skip_other_keys(
        sandbox,
        "sandbox.",
        &["enabled", "network", "filesystem", "credentials"],
    );
    Ok(())
}

/// Claude Code asks about a domain that isn't listed, unless told that the list is all there is.
fn network(network: &Value, imported: &mut Imported) -> anyhow::Result<()> {
    let switches = ["strictAllowlist", "allowManagedDomainsOnly"];
    let is_ceiling = switches.iter().any(|key| network[key] == true);
    if is_ceiling {
        imported.lists.entry(List::ALLOWED_DOMAINS).or_default();
    }
    for domain in strings(network, "allowedDomains")? {
        imported.add_entry(List::TRUSTED_DOMAINS, domain);
        if is_ceiling {
            imported.add_entry(List::ALLOWED_DOMAINS, domain);
        }
    }
    for domain in strings(network, "deniedDomains")? {
        imported.add_entry(List::DENIED_DOMAINS, domain);
    }
    imported.skip_other_keys(
        network,
        "sandbox.network.",
        &["allowedDomains", "deniedDomains", switches[0], switches[1]],
    );
    Ok(())
}

fn filesystem(filesystem: &Value, root: &str, imported: &mut Imported) -> anyhow::Result<()> {
    for list in [List::DENY_READ, List::DENY_WRITE, List::ALLOW_READ, List::ALLOW_WRITE] {
        for path in strings(filesystem, list.1)? {
            if list.1.starts_with("allow") && path.trim_end_matches('/') == "/tmp" {
                imported.skip_tmp(list, path);
            } else {
                imported.add_entry(list, &resolve(path, root));
            }
        }
    }
    if !strings(filesystem, "denyRead")?.is_empty() && !strings(filesystem, "allowRead")?.is_empty()
    {
        imported.differs(super::srt::REOPENING);
    }
    imported.skip_other_keys(
        filesystem,
        "sandbox.filesystem.",
        &["allowRead", "denyRead", "allowWrite", "denyWrite"],
    );
    Ok(())
}

fn credentials(credentials: &Value, root: &str, imported: &mut Imported) -> anyhow::Result<()> {
    let entries = |key: &str| credentials[key].as_array().into_iter().flatten();
    for file in entries("files") {
        let path = file["path"].as_str().context("an entry of credentials.files has no path")?;
        imported.add_entry(List::DENY_READ, &resolve(path, root));
        if file["mode"] == "mask" {
            imported.differs(format_args!("the masked file {path} is hidden altogether."));
        }
    }
    for variable in entries("envVars") {
        let name =
            variable["name"].as_str().context("an entry of credentials.envVars has no name")?;
        let why =
            "a command in the sandbox gets it only through sandbox.passEnv or sandbox.credentials";
        imported.skip(format_args!("the credential {name}"), why);
    }
    // What `preset` names is hidden by default.
    imported.skip_other_keys(credentials, "sandbox.credentials.", &["files", "envVars", "preset"]);
    Ok(())
}

/// In a policy, a relative path would follow the workspace.
fn resolve(path: &str, root: &str) -> String {
    match path.strip_prefix("./").unwrap_or(path) {
        "" | "." => root.to_owned(),
        _ if path.starts_with("//") => path[1..].to_owned(),
        _ if path.starts_with(['/', '~']) => path.to_owned(),
        rest => format!("{root}/{rest}"),
    }
}
