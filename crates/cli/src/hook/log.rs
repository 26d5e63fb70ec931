//! A hook's answers in the audit log.

use std::io;
use std::path::Path;

use shellvet_host::audit::Audit;
use shellvet_host::protocol::{AuditEvent, HookAnswer};
use shellvet_host::setup::Setup;
use shellvet_host::state;

use super::answer::{Answer, Ruling};
use super::event::{Event, Request};
use super::host::Host;

pub fn record(
    host: &dyn Host,
    setup: &Setup,
    event: &Event,
    request: &Request,
    ruling: &Ruling,
    sandbox: bool,
) -> io::Result<()> {
    let subjects =
        request.calls.iter().filter_map(|call| call.command.as_deref().or(call.path.as_deref()));
    let record = AuditEvent::Hook {
        host: host.name().to_owned(),
        tool: request
            .calls
            .first()
            .map_or(event.tool_name.clone().unwrap_or_default(), |call| call.tool.to_string()),
        subject: subjects.collect::<Vec<_>>().join(", "),
        answer: match ruling.answer {
            Answer::Allow => HookAnswer::Allow,
            Answer::Abstain => HookAnswer::Abstain,
            Answer::Ask(_) => HookAnswer::Ask,
            Answer::Deny(_) => HookAnswer::Deny,
        },
        rules: ruling.rules.clone(),
        sandbox,
    };
    audit(setup, &state::root()?, &event.session(host.name())).record(0, record)
}

pub fn audit(setup: &Setup, state: &Path, session: &str) -> Audit {
    let credentials = &setup.policy.config().sandbox.credentials;
    let secrets: Vec<&str> =
        credentials.iter().flat_map(|it| &it.env).map(String::as_str).collect();
    Audit::new(state, session, setup.context.workspace.as_deref().unwrap_or_default(), &secrets)
        .with_specs_of(setup.policy.config())
}
