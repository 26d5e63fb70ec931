//! The mode table, the order of evaluation and the grant table.

use shellvet_policy::Mode::{self, Auto, Default, Plan, Workspace, Yolo};
use shellvet_policy::Verdict::{Allow, Ask, Deny};
use shellvet_policy::{Call, Effect, Policy};

use crate::{context, decide, policy, rule_ids, verdict};

#[test]
fn every_cell_of_the_mode_table() {
    let policy =
        policy("tools = { r = 'read', w = 'write', s = 'system', n = 'network', e = 'execute' }");
    let tool = |name: &str| Call { tool: name.into(), ..Call::default() };
    let execute = |contained| [Ask, Ask, contained, contained, Allow];
    for sandboxed in [false, true] {
        for (effect, calls, row) in [
            (
                Some(Effect::Read),
                vec![
                    Call::command("ls"),
                    Call::file("readFile", "a"),
                    Call::file("listDirectory", "."),
                    tool("r"),
                ],
                [Ask, Ask, Allow, Allow, Allow],
            ),
            (
                Some(Effect::Write),
                vec![
                    Call::command("touch a"),
                    Call::file("writeFile", "a"),
                    Call::file("editFile", "a"),
                    tool("w"),
                ],
                [Ask, Deny, Deny, Allow, Allow],
            ),
            (
                Some(Effect::System),
                // In the sandbox, a command can't change the machine.
                [tool("s")]
                    .into_iter()
                    .chain((!sandboxed).then(|| Call::command("kill 123")))
                    .collect(),
                [Ask, Deny, Deny, Ask, Allow],
            ),
            (
                Some(Effect::Network),
                vec![Call::command("curl example.com"), tool("n")],
                [Ask, Deny, Ask, Ask, Allow],
            ),
            (
                Some(Effect::Execute),
                vec![Call::command("./build"), tool("e")],
                execute(if sandboxed { Allow } else { Ask }),
            ),
            (None, vec![tool("unclassed")], [Ask, Ask, Allow, Ask, Allow]),
        ] {
            for call in &calls {
                for (mode, wanted) in Mode::ALL.into_iter().zip(row) {
                    let decision = policy.check(call, &context(mode, sandboxed)).unwrap();
                    assert_eq!(
                        decision.verdict, wanted,
                        "{call:?} in {mode}, sandboxed: {sandboxed}"
                    );
                    assert_eq!(decision.effects, effect.as_slice(), "{call:?}");
                }
            }
        }
    }
}

#[test]
fn the_mode_comes_from_the_context_then_the_policy_then_the_default() {
    let without_mode = shellvet_policy::Context::default();
    let ls = Call::command("ls");
    assert_eq!(Policy::default().check(&ls, &without_mode).unwrap().verdict, Ask);
    assert_eq!(policy("mode = 'auto'").check(&ls, &without_mode).unwrap().verdict, Allow);
    assert_eq!(verdict(&policy("mode = 'auto'"), Plan, "ls"), Ask);
}

#[test]
fn every_step_of_the_order_beats_the_later_ones() {
    let policy = policy(
        "rules = [
          { behavior = 'deny', command = 'denied' },
          { behavior = 'ask', command = ['asked', 'touch asked'] },
          { behavior = 'allow', command = ['denied', 'asked', 'allowed', 'touch'] },
        ]",
    );
    for (step, mode, command, wanted, reason) in [
        (1, Yolo, "denied", Deny, Some("rules[0]")),
        (1, Yolo, "denied; echo 'open", Deny, Some("rules[0]")),
        (2, Auto, "touch a", Deny, Some("mode/write")),
        (2, Plan, "touch asked", Deny, Some("mode/write")),
        (2, Auto, "touch a; echo 'open", Deny, Some("mode/write")),
        (3, Yolo, "allowed 'open", Ask, Some("shell/unreadable")),
        (4, Yolo, "asked", Allow, Some("rules[2]")),
        (5, Workspace, "asked", Ask, Some("rules[1]")),
        (5, Workspace, "touch asked", Ask, Some("rules[1]")),
        (6, Workspace, "ls", Allow, None),
        (6, Auto, "ls && allowed", Allow, Some("rules[2]")),
        (6, Default, "allowed", Allow, Some("rules[2]")),
        (7, Default, "allowed && ls", Ask, Some("mode/read")),
        (7, Workspace, "allowed; other", Ask, Some("mode/execute")),
    ] {
        let decision = decide(&policy, mode, command);
        assert_eq!(
            (decision.verdict, rule_ids(&decision).first().copied()),
            (wanted, reason),
            "step {step}: {command}"
        );
    }
}

#[test]
fn leaving_the_sandbox_asks_at_best() {
    let call = Call { dangerously_disable_sandbox: true, ..Call::command("ls") };
    let permitting = policy("sandbox.allowUnsandboxed = true\nrules = [{ behavior = 'allow' }]");
    for (mode, wanted) in Mode::ALL.into_iter().zip([Ask, Deny, Deny, Ask, Ask]) {
        assert_eq!(Policy::default().check(&call, &context(mode, true)).unwrap().verdict, Deny);
        let decision = permitting.check(&call, &context(mode, true)).unwrap();
        assert_eq!((decision.verdict, decision.grant.unsandboxed), (wanted, true), "{mode}");
    }
}

#[test]
fn every_row_of_the_grant_table() {
    let policy = policy("sandbox.network.trustedDomains = ['trusted.example.com']");
    for (mode, command, write, hosts) in [
        (Yolo, "ls", true, &["*"][..]),
        (Auto, "./build", false, &[]),
        (Plan, "echo 'open", false, &[]),
        (Auto, "curl https://a.example.com/x", false, &["a.example.com"]),
        (Workspace, "ls | wc -l", false, &[]),
        (Workspace, "curl https://user@A.example.com:8443/x?q=1", false, &["a.example.com:8443"]),
        (
            Workspace,
            "curl -o out a.example.com b.example.com",
            true,
            &["a.example.com", "b.example.com"],
        ),
        (Workspace, "curl a.example.com | ./filter", true, &["a.example.com"]),
        (Workspace, "curl a.example.com \"$url\"", false, &["*"]),
        (Workspace, "git clone git@a.example.com:x/y.git", true, &["a.example.com"]),
        (Workspace, "git push origin", true, &["*"]),
        (Workspace, "touch a", true, &["trusted.example.com"]),
        (Default, "./build", true, &["trusted.example.com"]),
        (Default, "echo 'open", true, &["trusted.example.com"]),
    ] {
        let grant = policy.check(&Call::command(command), &context(mode, true)).unwrap().grant;
        assert_eq!(
            (grant.write, grant.hosts),
            (write, hosts.iter().map(|host| host.to_string()).collect()),
            "{command} in {mode}"
        );
    }
}

#[test]
fn a_calls_hosts_add_the_network_whatever_allows_its_command() {
    let call = Call { hosts: vec!["a.example.com".to_owned()], ..Call::command("./build") };
    let decision = policy("rules = [{ behavior = 'allow', content = '.*' }]")
        .check(&call, &context(Workspace, true))
        .unwrap();
    assert_eq!(
        (decision.verdict, &decision.effects[..]),
        (Ask, &[Effect::Network, Effect::Execute][..])
    );
    assert_eq!(decision.grant.hosts, ["a.example.com"]);
}

#[test]
fn no_grant_passes_the_ceiling_and_nobody_is_asked_for_what_would() {
    let policy = policy(
        "[sandbox]
        network = { allowedDomains = ['*.example.com'], deniedDomains = ['bad.example.com'], trustedDomains = ['example.org'] }
        filesystem = { allowWrite = ['/data'] }",
    );
    let check =
        |mode, command| policy.check(&Call::command(command), &context(mode, true)).unwrap();
    assert_eq!(check(Yolo, "ls").grant.hosts, ["*.example.com"]);
    assert_eq!(check(Workspace, "git push").grant.hosts, ["*.example.com"]);
    assert!(check(Workspace, "./build").grant.hosts.is_empty());
    assert_eq!(check(Workspace, "touch /data/a /tmp/a").verdict, Allow);
    for (command, setting) in [
        ("curl example.org", "allowedDomains"),
        ("curl bad.example.com", "deniedDomains"),
        ("touch /etc/a", "allowWrite"),
    ] {
        let decision = check(Workspace, command);
        assert_eq!(decision.verdict, Deny, "{command}");
        assert!(decision.findings[0].message.contains(setting), "{decision:?}");
    }
    assert_eq!(verdict(&policy, Workspace, "touch /etc/a"), Ask);
}

#[test]
fn in_the_sandbox_loopback_and_own_jobs_belong_to_the_session() {
    let command = "npm run dev & curl localhost:3000; kill $!";
    let check = |policy: &Policy, command, sandboxed| {
        policy.check(&Call::command(command), &context(Workspace, sandboxed)).unwrap()
    };
    let decision = check(&Policy::default(), command, true);
    assert_eq!((decision.verdict, decision.grant.hosts), (Allow, vec![]));
    assert_eq!(check(&Policy::default(), "curl localhost:3000", false).effects, [Effect::Network]);
    assert_eq!(check(&Policy::default(), "curl localhost example.com", true).verdict, Ask);
    assert_eq!(
        check(&policy("sandbox.network.allowedDomains = ['localhost:3000']"), command, true)
            .verdict,
        Ask
    );
}
