//! Input for a job. It can make the job do whatever its grant allows.

use crate::config::NetworkConfig;
use crate::effects::Effects;
use crate::flow::Act;
use crate::modes::{Modes, Verdict};
use crate::programs::Reading;
use crate::surroundings::{JobState, Reader};
use crate::{Finding, Source, Span};

/// Interrupt, end of input, clear and suspend. Other keys edit a line unseen.
const PLAIN_KEYS: [char; 4] = ['\x03', '\x04', '\x0c', '\x1a'];

/// The commands that a shell would get, if one may read `input`.
pub fn commands(job: &JobState, input: &str) -> Option<String> {
    let plain = |c| if c == '\r' || PLAIN_KEYS.contains(&c) { '\n' } else { c };
    (job.reader != Reader::Program)
        .then(|| job.typed.chars().chain(input.chars()).map(plain).collect())
}

/// What input does to a program that isn't a shell.
pub fn act(job: &JobState, span: Span) -> Act<'static> {
    let effects =
        if job.grant.write { Effects::EXECUTE | Effects::WRITE } else { Effects::EXECUTE };
    Act::new(
        span,
        Reading { does: Some("gives input to a running program"), ..Reading::of(effects) },
    )
}

/// The reasons to ask that come from the job itself, whatever the input is.
pub fn findings(
    job: &JobState,
    commands: &str,
    network: &NetworkConfig,
    modes: Modes,
    span: Span,
) -> Vec<Finding> {
    let is_trusted = |host: &String| {
        host.parse().is_ok_and(|host| network.trusted_domains.iter().any(|it| it.covers(&host)))
    };
    let has_network = !job.grant.hosts.iter().all(is_trusted) && !modes.is_yolo();
    let is_edited =
        job.reader == Reader::Shell && commands.contains(|c: char| c.is_control() && c != '\n');
    // The job keeps the grant of an earlier mode.
    let read_only = modes.read_only().filter(|_| job.grant.write);
    let reasons = [
        (
            read_only.is_some(),
            Verdict::Deny,
            "write",
            "goes to a job that can change files, which this mode doesn't allow",
        ),
        (
            job.grant.unsandboxed,
            Verdict::Ask,
            "unsandboxed",
            "goes to a job that runs outside the sandbox",
        ),
        (job.has_credentials, Verdict::Ask, "credentials", "goes to a job that holds credentials"),
        (has_network, Verdict::Ask, "network", "goes to a job that can reach the network"),
        (
            is_edited,
            Verdict::Ask,
            "keys",
            "has keys that edit a shell's line, so the command can't be read",
        ),
    ];
    let finding = |(_, verdict, id, message): (bool, Verdict, &str, &str)| {
        Source::Sandbox.finding(&format!("input/{id}"), verdict, message.to_owned(), span)
    };
    reasons.into_iter().filter(|(holds, ..)| *holds).map(finding).collect()
}
