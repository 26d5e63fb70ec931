//! Which calls get which credentials, and which requests a pattern lists.

use shellvet_policy::requests::Request;
use shellvet_policy::{Call, Config, Context, Decision, Mode, Policy};

fn policy(entries: &str) -> Result<Policy, String> {
    let config = Config::from_toml(&format!("sandbox.credentials = [{entries}]"));
    config.and_then(Policy::new).map_err(|error| error.to_string())
}

fn decide(policy: &Policy, command: &str) -> Decision {
    let context = Context { mode: Some(Mode::Workspace), sandboxed: true, ..Context::default() };
    policy.check(&Call::command(command), &context).unwrap()
}

#[test]
fn a_call_gets_the_credentials_of_the_hosts_that_it_can_reach() {
    let policy = policy(
        "{ host = 'a.example.com', env = ['A'], requests = ['GET /**'] },
         { host = 'b.example.com', env = ['B'], requests = ['* /**'], command = 'git push' },
         { host = 'localhost:1', env = ['LOCAL'], requests = ['GET /**'] },
         { host = 'c.example.com', loginOf = 'cargo', requests = ['GET /**'] },
         { command = 'git push', env = ['WHOLE'], sshAgent = true }",
    )
    .unwrap();
    for (command, names) in [
        ("ls", ""),
        ("npm test", ""),
        ("curl https://a.example.com", "A"),
        ("curl https://c.example.com", ""),
        ("git push", "A, B, WHOLE, SSH agent"),
        ("git push; make", "A"),
        ("git push --mirror", ""),
        ("npm install", "A, your cargo login"),
        ("cargo fetch", "A, your cargo login"),
    ] {
        let granted = decide(&policy, command).grant.credentials.into_iter().map(|it| it.name);
        assert_eq!(granted.collect::<Vec<_>>().join(", "), names, "{command}");
    }
    let summary = decide(&policy, "git push").summary;
    assert!(
        summary.contains("Can use A at a.example.com, B at b.example.com, WHOLE (handed"),
        "{summary}"
    );
}

#[test]
fn a_pattern_matches_only_if_every_reading_of_the_path_does() {
    for (pattern, request, is_listed) in [
        ("GET /**", "GET /", true),
        ("GET /**", "HEAD /a", false),
        ("* /**", "PUT /@a%2fb/", true),
        ("GET /v1/**", "GET /v1/a/b", true),
        ("GET /v1/**", "GET /%76%31/./a", true),
        ("GET /v1/**", "GET /v2/../v1/a%20b%", true),
        ("GET /v1/**", "GET /v10", false),
        ("GET /v1/**", "GET /V1/a", false),
        ("GET /v1/**", "GET /v1/../admin", false),
        ("GET /v1/**", "GET /v1/%2E%2e/admin", false),
        ("GET /v1/**", "GET /v1/..%2Fadmin", false),
        ("GET /v1/**", "GET /v1/..\\admin", false),
        ("GET /v1/**", "GET /v1/..;/admin", false),
        ("GET /v1/**", "GET /v1/%252e%252e/admin", false),
        ("GET /v1/**", "GET /v1/a%00", false),
        ("POST /r/*/pulls", "POST /r/a/pulls", true),
        ("POST /r/*/pulls", "POST /r/a/b/pulls", false),
        ("POST /r/*/pulls", "POST /r/a%2Fb/pulls", false),
        ("POST /r/*/pulls", "POST /r/a%3F/pulls", false),
        ("POST /r/*/pulls", "POST /r//pulls", false),
        ("POST /r/*%2f*/pulls", "POST /r/a%2Fb/pulls", true),
        ("GET /{[!-]*,[!-]*/**}", "GET /a/-/a.tgz", true),
        ("GET /{[!-]*,[!-]*/**}", "GET /@a%2fb", true),
        ("GET /{[!-]*,[!-]*/**}", "GET //-/whoami", false),
        ("POST /graphql query", "POST /graphql", false),
        ("POST /graphql query", "POST /graphql query", true),
        ("POST /graphql query", "POST /graphql query mutation:a", false),
        ("POST /graphql mutation:{a,b}", "POST /graphql mutation:b", true),
    ] {
        let mut words = request.split(' ');
        let mut sent = Request::new(words.next().unwrap(), words.next().unwrap());
        sent.operations = words.map(Into::into).collect();
        let patterns = [pattern.to_owned().try_into().unwrap()];
        assert_eq!(sent.is_in(&patterns), is_listed, "{pattern} and {request}");
    }
}

#[test]
fn only_the_writing_presets_push() {
    let known = policy("{ preset = 'none' }").unwrap_err();
    for name in known.split_once("; use ").unwrap().1.split(", ") {
        let policy = policy(&format!("{{ preset = '{name}' }}")).unwrap();
        let all = policy.config().sandbox.all_credentials().unwrap();
        let lists = |method, path| {
            all.iter().any(|it| Request::new(method, path).is_in(&it.entry.requests))
        };
        assert!(!decide(&policy, "git fetch").grant.credentials.is_empty(), "{name}");
        assert_eq!(lists("POST", "/a/b.git/git-upload-pack"), name.starts_with("git"), "{name}");
        assert_eq!(lists("POST", "/a/b.git/git-receive-pack"), name.ends_with("-write"), "{name}");
        assert_eq!(lists("POST", "/repos/a/b/pulls"), name == "github-write", "{name}");
        assert_eq!(lists("POST", "/api/v4/projects/a%2Fb/merge_requests"), name == "gitlab-write");
        assert!(!lists("DELETE", "/repos/a/b"), "{name}");
    }
}

#[test]
fn a_bad_entry_is_refused_with_its_cause() {
    for (entry, cause) in [
        ("env = ['A']", "needs a host, a preset or a command"),
        ("host = 'example.com', env = ['A']", "needs requests"),
        ("host = '*', env = ['A'], requests = ['GET /']", "can't be *"),
        ("host = 'example.com', requests = ['GET /']", "needs env"),
        ("command = 'a', valueFile = '/a'", "need a host"),
        ("preset = 'github', requests = ['GET /']", "its own hosts"),
        ("preset = 'github', valueFile = 'token'", "starts with /"),
        ("requests = ['/a']", "a method and a path"),
        ("requests = ['get /a']", "capitals"),
        ("requests = ['GET /a?b']", "query"),
    ] {
        let error = policy(&format!("{{ {entry} }}")).unwrap_err();
        assert!(error.contains(cause), "{entry}: {error}");
    }
}

#[test]
fn a_workspace_adds_rules_but_no_credential() {
    let workspace = "sandbox.credentials = [{ preset = 'github' }]
                     sandbox.network.rules = [{ host = 'example.com', requests = [] }]";
    let sandbox = Config::default().tightened_by(Config::from_toml(workspace).unwrap()).sandbox;
    assert_eq!((sandbox.credentials.len(), sandbox.network.rules.len()), (0, 1));
}
