//! What the fuzz targets share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use shellvet_policy::{Call, Context, Decision, Effect, Mode, Policy, Verdict};

/// The home folder and the workspace that [`move_in`] makes.
pub static HOME: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());
pub static WORKSPACE: LazyLock<PathBuf> = LazyLock::new(|| HOME.join("app"));

/// Leaves this process no variable but a new `HOME`, and confines it. Call it first.
pub fn move_in() {
    fs::create_dir(&*WORKSPACE).unwrap();
    // SAFETY: no other thread has started.
    unsafe {
        env::vars_os().for_each(|(name, _)| env::remove_var(name));
        env::set_var("HOME", &*HOME);
    }
    confine();
}

/// Writes a file, and makes its folder if need be.
pub fn put(path: &Path, content: &[u8]) {
    let write = || fs::write(path, content);
    write().or_else(|_| fs::create_dir_all(path.parent().unwrap()).and_then(|()| write())).unwrap();
}

/// Gives `data` to `read`. No input is long enough to show quadratic time, so one in 256 is given
/// again with a piece of it repeated to 256 KiB.
pub fn in_linear_time(data: &[u8], read: impl Fn(&[u8])) {
    read(data);
    let mut hasher = DefaultHasher::new();
    data.hash(&mut hasher);
    let [turn, length, high, low, ..] = hasher.finish().to_le_bytes().map(usize::from);
    if turn > 0 || data.is_empty() {
        return;
    }
    let (before, after) = data.split_at((high << 8 | low) % data.len());
    let piece = &after[..after.len().min(1 + length % (1 << (length >> 5)))];
    let long = [before, &piece.repeat((256 << 10) / piece.len()), after].concat();
    let start = cpu_seconds();
    read(&long);
    let (spent, at) = (cpu_seconds() - start, before.len());
    assert!(spent < 5, "{spent} s with \"{}\" repeated at {at}", piece.escape_ascii());
}

/// A busy machine stretches any other clock.
fn cpu_seconds() -> libc::time_t {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec
}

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
