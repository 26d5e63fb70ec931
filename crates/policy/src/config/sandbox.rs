//! The `sandbox` table: the ceiling of every grant.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CredentialConfig;
use super::table::table;
use crate::hosts::HostPattern;
use crate::paths::FilesystemConfig;
use crate::requests::RequestPattern;

/// What the sandbox may ever give a command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct SandboxConfig {
    /// What builds the sandbox.
    pub backend: BackendChoice,
    /// Additions to the default paths.
    #[serde(deserialize_with = "table")]
    pub filesystem: FilesystemConfig,
    /// The hosts that can be reached.
    #[serde(deserialize_with = "table")]
    pub network: NetworkConfig,
    /// Environment variables that commands inherit, beyond the built-in list.
    pub pass_env: Vec<String>,
    /// Character devices that commands may use, such as `/dev/nvidia*` or `/dev/dri`.
    pub devices: Vec<String>,
    /// A person may approve a call that sets `dangerouslyDisableSandbox`.
    pub allow_unsandboxed: bool,
    /// The timeout of a call that names none, in milliseconds. Two minutes by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
    /// The longest timeout that a call can name. By default `timeout` if that is set, else ten minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_timeout: Option<u64>,
    /// How long an approval stays usable, in milliseconds.
    pub approval_timeout: u64,
    /// How long a named session lasts after its last call, in milliseconds.
    pub idle_timeout: u64,
    /// What one command may use.
    #[serde(deserialize_with = "table")]
    pub limits: ResourceLimits,
    /// What is kept so that a change can be undone.
    pub history: HistoryConfig,
    /// Secrets that commands can use.
    pub credentials: Vec<CredentialConfig>,
}

/// A way to confine commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum BackendChoice {
    /// Bubblewrap wherever it works, and otherwise Landlock.
    #[default]
    Auto,
    /// Needs user namespaces.
    Bubblewrap,
    /// Needs Linux 6.12, and no privilege.
    Landlock,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self {
            backend: BackendChoice::default(),
            filesystem: FilesystemConfig::default(),
            network: NetworkConfig::default(),
            pass_env: Vec::new(),
            devices: Vec::new(),
            allow_unsandboxed: false,
            timeout: None,
            max_timeout: None,
            approval_timeout: 600_000,
            idle_timeout: 3_600_000,
            limits: ResourceLimits::default(),
            history: HistoryConfig::default(),
            credentials: Vec::new(),
        }
    }
}

/// A command that passes `processes`, `memoryMb` or `outputMb` is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ResourceLimits {
    /// Processes and threads of one command.
    pub processes: NonZeroU32,
    /// Memory of all its processes together, in MiB.
    pub memory_mb: NonZeroU32,
    /// The size of the session's scratchpad, in MiB.
    pub scratchpad_mb: NonZeroU32,
    /// What one command may print to each stream, in MiB.
    pub output_mb: NonZeroU32,
    /// In a result, output past this many bytes is saved to the scratchpad.
    pub inline_output: NonZeroU32,
}

impl Default for ResourceLimits {
    fn default() -> Self {
        Self {
            processes: limit(4096),
            memory_mb: limit(8192),
            scratchpad_mb: limit(4096),
            output_mb: limit(4096),
            inline_output: limit(30_000),
        }
    }
}

/// Each workspace has a history of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct HistoryConfig {
    /// Whether commands and file tools are recorded. An applied preview always is.
    pub enabled: bool,
    /// The size of all checkpoints but the newest, in MiB.
    pub max_mb: NonZeroU32,
    /// The age at which a checkpoint is dropped, unless it is the newest.
    pub max_days: NonZeroU32,
    /// A larger file that is changed in place is kept only if the filesystem can clone it.
    pub max_file_mb: u32,
}

impl Default for HistoryConfig {
    fn default() -> Self {
        Self { enabled: true, max_mb: limit(4096), max_days: limit(14), max_file_mb: 256 }
    }
}

fn limit(value: u32) -> NonZeroU32 {
    NonZeroU32::new(value).unwrap_or(NonZeroU32::MIN)
}

/// Narrows a host to some requests. Where several rules name a host, each must list a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestRule {
    /// The host that it narrows. The rule grants nothing.
    pub host: HostPattern,
    /// Any other request is asked about, or refused.
    pub requests: Vec<RequestPattern>,
}

/// Host patterns: `example.com`, `*.example.com`, `host:port`, or `*` for any public address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct NetworkConfig {
    /// No grant reaches past these.
    pub allowed_domains: Vec<HostPattern>,
    /// Never reachable.
    pub denied_domains: Vec<HostPattern>,
    /// What executed code may reach without asking.
    pub trusted_domains: Vec<HostPattern>,
    /// Ports of the sandbox, forwarded to the host's loopback.
    pub expose_ports: Vec<u16>,
    /// Unix sockets of the host's that commands may connect to, each by its path.
    pub allow_unix_sockets: Vec<String>,
    /// The requests that a host takes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RequestRule>,
}

impl Default for NetworkConfig {
    fn default() -> Self {
        Self {
            allowed_domains: vec![HostPattern::ANY],
            denied_domains: Vec::new(),
            trusted_domains: Vec::new(),
            expose_ports: Vec::new(),
            allow_unix_sockets: Vec::new(),
            rules: Vec::new(),
        }
    }
}

impl SandboxConfig {
    /// The timeout of a call that names none, in milliseconds.
    pub fn usual_timeout(&self) -> u64 {
        self.timeout.unwrap_or(120_000).min(self.longest_timeout())
    }

    /// The longest timeout that a call can name, in milliseconds.
    pub fn longest_timeout(&self) -> u64 {
        self.max_timeout.or(self.timeout).unwrap_or(600_000)
    }

    /// Takes from `other` only what narrows this ceiling.
    pub(super) fn tighten(&mut self, other: Self) {
        self.filesystem.deny_read.extend(other.filesystem.deny_read);
        self.filesystem.deny_write.extend(other.filesystem.deny_write);
        self.filesystem.ask_new_folders &= other.filesystem.ask_new_folders;
        self.network.denied_domains.extend(other.network.denied_domains);
        self.network.rules.extend(other.network.rules);
        self.network.allowed_domains =
            HostPattern::narrow(&self.network.allowed_domains, &other.network.allowed_domains);
        let usual = Self::default();
        if let Some(longest) = other.max_timeout.or(other.timeout) {
            let usual = self.usual_timeout().min(other.timeout.unwrap_or(longest));
            (self.timeout, self.max_timeout) =
                (Some(usual), Some(self.longest_timeout().min(longest)));
        }
        lower(&mut self.approval_timeout, other.approval_timeout, usual.approval_timeout);
        let (own, other, usual) = (&mut self.limits, other.limits, usual.limits);
        lower(&mut own.processes, other.processes, usual.processes);
        lower(&mut own.memory_mb, other.memory_mb, usual.memory_mb);
        lower(&mut own.scratchpad_mb, other.scratchpad_mb, usual.scratchpad_mb);
        lower(&mut own.output_mb, other.output_mb, usual.output_mb);
    }
}

/// A value that the other policy left at its default says nothing.
fn lower<T: Copy + Ord>(own: &mut T, other: T, default: T) {
    if other != default {
        *own = other.min(*own);
    }
}
