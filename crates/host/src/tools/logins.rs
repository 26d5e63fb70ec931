//! The logins that the user's settings hold for registries. The proxy sends them with downloads.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use shellvet_policy::config::CredentialConfig;

use super::formats::{Format, entries};
use super::{Address, Machine};

const NETRC: &str = "$NETRC | ~/.netrc";
const CARGO_TOKENS: &str = "$CARGO_HOME/credentials.toml | ~/.cargo/credentials.toml";
const READS_NETRC: [&str; 3] = ["go", "pip", "uv"];

#[derive(Clone)]
pub struct Login {
    pub tool: String,
    pub address: Address,
    pub scheme: Scheme,
    pub value: String,
    /// For a tool that won't ask its registry unless this holds something.
    pub variable: Option<String>,
}

/// How a value is written in the `Authorization` header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// As the password of this user.
    Basic(String),
    /// After this text.
    Prefixed(&'static str),
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} login for {}", self.tool, self.address.host)
    }
}

impl Login {
    /// `login` is `user:password`, or a token in the user's place.
    pub(super) fn basic(tool: &str, address: Address, login: &str) -> Self {
        let (scheme, value) = match login.split_once(':') {
            Some((user, password)) if !password.is_empty() => {
                (Scheme::Basic(user.to_owned()), password.to_owned())
            }
            _ => {
                let encoded = BASE64_STANDARD.encode(format!("{}:", login.trim_end_matches(':')));
                (Scheme::Prefixed("Basic "), encoded)
            }
        };
        Self { tool: tool.to_owned(), address, scheme, value, variable: None }
    }

    /// As the policy lists it: for downloads alone, and without its value.
    pub fn entry(&self) -> CredentialConfig {
        let mut folder = String::new();
        for c in self.address.path.trim_end_matches('/').chars() {
            folder.extend("*[]{}!\\".contains(c).then_some('\\').into_iter().chain([c]));
        }
        // Other tools keep their files beside the index. Under `/-/`, npm's registry has the account.
        let paths = match self.tool == "npm" {
            true => format!("{folder}/{{[!-]*,[!-]*/**}}"),
            false => "/**".to_owned(),
        };
        let requests =
            ["GET", "HEAD"].iter().filter_map(|method| format!("{method} {paths}").try_into().ok());
        CredentialConfig {
            host: Some(self.address.host.clone()),
            requests: requests.collect(),
            env: self.variable.iter().cloned().collect(),
            login_of: Some(self.tool.clone()),
            ..CredentialConfig::default()
        }
    }
}

/// Those of `tool` that aren't in a URL. `settings` are its own, whole, and name `registries`.
pub(super) fn of(
    tool: &str,
    settings: &Value,
    registries: &[Address],
    machine: &Machine,
) -> Vec<Login> {
    let mut logins = match tool {
        "npm" => entries(settings).filter_map(|(key, _)| npm(key, settings, machine)).collect(),
        "uv" => uv(settings, machine),
        "cargo" => cargo(settings, machine),
        _ => Vec::new(),
    };
    if READS_NETRC.contains(&tool) && !registries.is_empty() {
        logins.extend(netrc(tool, registries, machine).unwrap_or_default());
    }
    logins
}

/// From a setting such as `//example.com/path/:_authToken`.
fn npm(key: &str, settings: &Value, machine: &Machine) -> Option<Login> {
    let (place, kind) = key.rsplit_once(':').filter(|_| key.starts_with("//"))?;
    let (address, _) = Address::parse(&format!("https:{place}"))?;
    let get = |kind| expanded(settings.get(format!("{place}:{kind}"))?.as_str()?, machine);
    let decoded = |kind| String::from_utf8(BASE64_STANDARD.decode(get(kind)?).ok()?).ok();
    match kind {
        "_authToken" => Some(token("npm", address, "Bearer ", get(kind)?)),
        "_auth" => Some(Login::basic("npm", address, &decoded(kind)?)),
        "_password" => {
            Some(Login::basic("npm", address, &format!("{}:{}", get("username")?, decoded(kind)?)))
        }
        _ => None,
    }
}

/// With the value of a `${VARIABLE}` in its place.
fn expanded(text: &str, machine: &Machine) -> Option<String> {
    let Some((before, rest)) = text.split_once("${") else { return Some(text.to_owned()) };
    let (name, after) = rest.split_once('}')?;
    let value = machine.variables.get(name.trim_end_matches('?'))?;
    Some(format!("{before}{value}{}", expanded(after, machine)?))
}

/// A named index has its login in two variables.
fn uv(settings: &Value, machine: &Machine) -> Vec<Login> {
    let in_file = settings["index"].as_array().into_iter().flatten();
    let in_file = in_file.filter_map(|index| index["name"].as_str().zip(index["url"].as_str()));
    let lists = ["UV_DEFAULT_INDEX", "UV_INDEX"].iter().filter_map(|it| machine.variables.get(*it));
    let in_variables = lists.flat_map(|it| it.split(' ')).filter_map(|it| it.split_once('='));
    let login = |(name, url): (&str, &str)| {
        let get = |part| machine.variables.get(&format!("UV_INDEX_{}_{part}", in_capitals(name)));
        let login = format!("{}:{}", get("USERNAME").map_or("", String::as_str), get("PASSWORD")?);
        Some(Login::basic("uv", Address::parse(url)?.0, &login))
    };
    in_variables.chain(in_file).filter_map(login).collect()
}

fn cargo(settings: &Value, machine: &Machine) -> Vec<Login> {
    let stored = machine.settings(CARGO_TOKENS, Format::Toml).unwrap_or_default();
    let in_file = entries(&settings["registries"])
        .filter_map(|(name, registry)| Some((in_capitals(name), registry["index"].as_str()?)));
    let in_variables = machine.variables.iter().filter_map(|(name, url)| {
        Some((name.strip_prefix("CARGO_REGISTRIES_")?.strip_suffix("_INDEX")?.to_owned(), &**url))
    });
    let login = |(name, url): (String, &str)| {
        let variable = format!("CARGO_REGISTRIES_{name}_TOKEN");
        let in_files = [&stored, settings].into_iter().flat_map(|it| entries(&it["registries"]));
        let mut in_files = in_files.filter(|(other, _)| in_capitals(other) == name);
        let value = machine.variables.get(&variable).map(String::as_str);
        let value = value.or_else(|| in_files.find_map(|(_, it)| it["token"].as_str()))?;
        let (address, _) = Address::parse(url.strip_prefix("sparse+")?)?;
        Some(Login { variable: Some(variable), ..token("cargo", address, "", value.to_owned()) })
    };
    in_variables.chain(in_file).filter_map(login).collect()
}

/// Its `default` entry isn't for any registry in particular, and is left alone.
fn netrc(tool: &str, registries: &[Address], machine: &Machine) -> Option<Vec<Login>> {
    let (_, text) = machine.text(NETRC).ok()??;
    let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    let netrc = netrc_rs::Netrc::parse(lines.join("\n"), true).ok()?;
    let login = |address: &Address| {
        let host = address.host.to_string();
        let name = host.rsplit_once(':')?.0;
        let found = netrc.machines.iter().find(|it| it.name.as_deref() == Some(name))?;
        let (user, password) = (found.login.as_deref().unwrap_or(""), found.password.as_ref()?);
        Some(Login::basic(tool, address.clone(), &format!("{user}:{}", password.trim_matches('"'))))
    };
    Some(registries.iter().filter_map(login).collect())
}

fn token(tool: &str, address: Address, prefix: &'static str, value: String) -> Login {
    Login { tool: tool.into(), address, scheme: Scheme::Prefixed(prefix), value, variable: None }
}

fn in_capitals(name: &str) -> String {
    name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
