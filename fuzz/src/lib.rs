//! What the fuzz targets share.

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use shellvet_policy::{Call, Context, Decision, Effect, Mode, Policy, Verdict};

/// From here on, this process can start no program and reach no socket, whatever the input does.
pub fn confine() {
    let calls = [libc::SYS_execve, libc::SYS_execveat, libc::SYS_socket, libc::SYS_connect];
    let filter = SeccompFilter::new(
        calls.map(|call| (call, Vec::new())).into(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let program: BpfProgram = filter.unwrap().try_into().unwrap();
    seccompiler::apply_filter_all_threads(&program).unwrap();
}

/// Decides `command`, and asserts what holds for every decision.
pub fn decide(policy: &Policy, command: &str, mode: Mode) -> Decision {
    let context = Context {
        mode: Some(mode),
        workspace: Some("/app".into()),
        home: Some("/home/me".into()),
        ..Context::default()
    };
    let decision = policy.check(&Call::command(command), &context).unwrap();
    let findings = decision.findings.iter().map(|finding| finding.span);
    for [start, end] in findings.chain(decision.commands.iter().map(|command| command.span)) {
        assert!(command.get(start..end).is_some(), "a span outside the text: {decision:#?}");
    }
    assert!(
        decision.findings.iter().all(|finding| finding.verdict <= decision.verdict),
        "a finding stricter than the verdict: {decision:#?}"
    );
    assert!(
        decision.verdict == Verdict::Allow || !decision.findings.is_empty(),
        "a refusal with no reason: {decision:#?}"
    );
    assert!(!decision.summary.contains('\n'), "a summary of several lines: {decision:#?}");
    assert!(!decision.grant.unsandboxed, "nobody asked to leave the sandbox: {decision:#?}");
    assert!(
        !(decision.grant.write && matches!(mode, Mode::Plan | Mode::Auto)),
        "a mode that can't write was granted it: {decision:#?}"
    );
    decision
}

/// Asserts that the reader of `program` loses no `ending` that writes or executes, whatever
/// `script` stands before it.
pub fn read_script(program: &str, script: &str, ending: &str) {
    let decide = |script: &str| {
        let command = format!("{program} '{}' input", script.replace('\'', r"'\''"));
        decide(&Policy::default(), &command, Mode::Auto)
    };
    let alone = decide(script);
    if alone.verdict == Verdict::Allow {
        assert!(alone.effects.iter().all(|&effect| effect == Effect::Read), "{alone:#?}");
        // The blank lines end any line that the script continues with a backslash.
        let longer = decide(&format!("{script}\n\n\n{ending}"));
        assert_ne!(longer.verdict, Verdict::Allow, "the ending was lost: {longer:#?}");
    }
}
