//! A decision that takes in what the runner knows of the machine: its registries, and whose files are.

use shellvet_host::protocol::{Failure, FailureCode};
use shellvet_host::setup::Setup;
use shellvet_policy::paths::{expand_home, folder_beside, normalize};
use shellvet_policy::{Call, Config, Context, Decision, Owner, Policy, Verdict};
use shellvet_sandbox::Site;

/// Of a call's words, this many are looked at as paths.
pub const MAX_NAMED_PATHS: usize = 200;

/// What a session will decide, for a program that must ask a person before there is one.
pub fn foresee(setup: &Setup, call: &Call) -> Result<Decision, Failure> {
    let site = Site::for_deciding(setup).map_err(|error| FailureCode::Io.because(error))?;
    let widened = with_registries(&setup.policy, &site)?;
    let policy = widened.as_ref().unwrap_or(&setup.policy);
    let owner = |path: &str| {
        let owner = shellvet_sandbox::owner(&site, path)?;
        // Only the session knows which secrets it made. It allows those and denies the rest, so
        // there is nothing to ask.
        let is_secret = folder_beside(&site.workspace, &site.home, path) != Some(path);
        Some(if is_secret { Owner::Agent } else { owner })
    };
    decide(policy, call, &mut Context { sandboxed: true, ..setup.context.clone() }, &site, owner)
}

/// Nobody is asked about the user's secrets, which stay as they are, or about the agent's own.
pub fn decide(
    policy: &Policy,
    call: &Call,
    context: &mut Context,
    site: &Site,
    owner: impl Fn(&str) -> Option<Owner>,
) -> Result<Decision, Failure> {
    let check = |context: &Context| {
        policy.check(call, context).map_err(|error| FailureCode::BadRequest.because(error))
    };
    let decision = check(context)?;
    if decision.verdict != Verdict::Ask {
        return Ok(decision);
    }
    let cwd = context.cwd.as_ref().unwrap_or(&site.workspace);
    let named = named_paths(call, &decision, cwd, &site.home);
    let paths = decision.grant.paths.iter().cloned().chain(named);
    context.owners = paths.filter_map(|path| owner(&path).map(|it| (path, it))).collect();
    if context.owners.is_empty() { Ok(decision) } else { check(context) }
}

pub fn named_paths(call: &Call, decision: &Decision, cwd: &str, home: &str) -> Vec<String> {
    let words = decision.commands.iter().flat_map(|command| command.argv.iter().skip(1).flatten());
    let words = call.path.iter().chain(words).take(MAX_NAMED_PATHS);
    let words = words.map(|word| word.strip_prefix("file://").unwrap_or(word));
    let mut paths: Vec<_> = words.map(|word| normalize(cwd, &expand_home(word, home))).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// `policy` with the site's ceiling, if that has gained the user's registries.
pub fn with_registries(policy: &Policy, site: &Site) -> Result<Option<Policy>, Failure> {
    if policy.config().sandbox == site.config {
        return Ok(None);
    }
    Policy::new(Config { sandbox: site.config.clone(), ..policy.config().clone() })
        .map(Some)
        .map_err(|error| FailureCode::BadPolicy.because(error))
}
