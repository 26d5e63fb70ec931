//! The settings of srt, Anthropic's sandbox runtime.

use serde_json::Value;

use super::{Imported, List, strings};

pub const REOPENING: &str = "allowRead doesn't re-open what denyRead hides. Home is hidden by default, \
    so a denyRead of all of it can go.";

pub fn convert(settings: &Value, imported: &mut Imported) -> anyhow::Result<()> {
    network(&settings["network"], imported)?;
    filesystem(&settings["filesystem"], imported)?;
    imported.skip_other_keys(settings, "", &["$schema", "network", "filesystem"]);
    Ok(())
}

fn network(network: &Value, imported: &mut Imported) -> anyhow::Result<()> {
    // With no domain listed, srt allows none. It reaches the listed ones without asking.
    imported.lists.entry(List::ALLOWED_DOMAINS).or_default();
    for domain in strings(network, "allowedDomains")? {
        imported.add_entry(List::ALLOWED_DOMAINS, domain);
    }
    imported.lists.insert(List::TRUSTED_DOMAINS, imported.lists[&List::ALLOWED_DOMAINS].clone());
    for domain in strings(network, "deniedDomains")? {
        imported.add_entry(List::DENIED_DOMAINS, domain);
    }
    imported.skip_other_keys(network, "network.", &["allowedDomains", "deniedDomains"]);
    Ok(())
}

fn filesystem(filesystem: &Value, imported: &mut Imported) -> anyhow::Result<()> {
    for list in [List::DENY_READ, List::DENY_WRITE] {
        for path in strings(filesystem, list.1)? {
            imported.add_entry(list, path);
        }
    }
    for list in [List::ALLOW_READ, List::ALLOW_WRITE] {
        for path in strings(filesystem, list.1)? {
            match path.trim_end_matches('/') {
                "." => {}
                "/tmp" => imported.skip_tmp(list, path),
                // Here a bare name would match at any depth.
                name if !path.contains('/') && name != "~" => {
                    imported.add_entry(list, &format!("./{name}"))
                }
                _ => imported.add_entry(list, path),
            }
        }
    }
    if !strings(filesystem, "allowWrite")?.iter().any(|path| matches!(*path, "." | "./")) {
        imported.differs(
            "allowWrite leaves out the workspace, but shellvet lets a command that writes change it. \
             Set mode = \"auto\", or list what must stay as it is in denyWrite.",
        );
    }
    if imported.lists.contains_key(&List::DENY_READ)
        && !strings(filesystem, "allowRead")?.is_empty()
    {
        imported.differs(REOPENING);
    }
    imported.skip_other_keys(
        filesystem,
        "filesystem.",
        &["allowRead", "denyRead", "allowWrite", "denyWrite"],
    );
    Ok(())
}
