//! Claude Code's `sandbox`. It has the shape of srt's settings, but some lists mean something else.

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{Imported, List, other_keys, strings};

const NO_EQUIVALENT: &str = "shellvet has no such setting";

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
    for key in other_keys(sandbox, &["enabled", "network", "filesystem", "credentials"]) {
        imported.skip(format_args!("sandbox.{key}"), NO_EQUIVALENT);
    }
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
    for key in other_keys(network, &["allowedDomains", "deniedDomains", switches[0], switches[1]]) {
        imported.skip(format_args!("sandbox.network.{key}"), NO_EQUIVALENT);
    }
    Ok(())
}

fn filesystem(filesystem: &Value, root: &str, imported: &mut Imported) -> anyhow::Result<()> {
    for list in [List::DENY_READ, List::DENY_WRITE, List::ALLOW_READ, List::ALLOW_WRITE] {
        for path in strings(filesystem, list.1)? {
            if list.1.starts_with("allow") && path.trim_end_matches('/') == "/tmp" {
                imported.skip(format_args!("{} {path:?}", list.1), "commands get a private /tmp");
            } else {
                imported.add_entry(list, &resolve(path, root));
            }
        }
    }
    if !strings(filesystem, "denyRead")?.is_empty() && !strings(filesystem, "allowRead")?.is_empty()
    {
        imported.differs(super::srt::REOPENING);
    }
    for key in other_keys(filesystem, &["allowRead", "denyRead", "allowWrite", "denyWrite"]) {
        imported.skip(format_args!("sandbox.filesystem.{key}"), NO_EQUIVALENT);
    }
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
    for key in other_keys(credentials, &["files", "envVars", "preset"]) {
        imported.skip(format_args!("sandbox.credentials.{key}"), NO_EQUIVALENT);
    }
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
