//! Paths through the symlinks that a context names.

use shellvet_policy::Mode::Workspace;
use shellvet_policy::Verdict::{Allow, Ask, Deny};
use shellvet_policy::{Call, Context, Policy};

use crate::{context, policy};

fn linked() -> Context {
    let links =
        [("/srv/link", "/app"), ("/u/", "/home/agent"), ("/v", "/srv/link"), ("/x", "/x/y")];
    let links = links.map(|(link, target)| (link.to_owned(), target.to_owned())).into();
    Context { links, ..context(Workspace, false) }
}

#[test]
fn a_path_is_judged_by_where_it_leads() {
    let guarding = policy("sandbox.filesystem.denyWrite = ['/srv/link/kept']");
    for (command, wanted) in [
        ("touch /srv/link/a", Allow),
        ("touch /v/a", Allow),
        ("cd /srv/link && touch a && git add a", Allow),
        ("cd /srv && echo a > link/./a", Allow),
        ("touch /srv/link/../app/a", Allow),
        ("touch /srv/link/../link/a", Ask),
        ("touch /srv/linked/a", Ask),
        ("touch \"/srv/$(cat a)/../link/a\"", Ask),
        ("rm /srv/link", Ask),
        ("touch /x/a", Ask),
        ("grep -r a /u", Ask),
        ("cat /u/.ssh/config", Deny),
        ("cd /u && cat .aws/credentials", Deny),
        ("touch /srv/link/kept", Deny),
    ] {
        let decision = guarding.check(&Call::command(command), &linked()).unwrap();
        assert_eq!(decision.verdict, wanted, "{command}");
    }
    let file = |tool, path| guarding.check(&Call::file(tool, path), &linked()).unwrap();
    assert_eq!(file("writeFile", "/srv/link/a").writes, [Some("/app/a".to_owned())]);
    assert_eq!(file("readFile", "/u/.netrc").verdict, Deny);
}

#[test]
fn the_workspace_and_home_may_be_given_by_their_links() {
    let context = Context { workspace: Some("/v".into()), home: Some("/u".into()), ..linked() };
    let verdict =
        |command| Policy::default().check(&Call::command(command), &context).unwrap().verdict;
    assert_eq!(["touch a /app/b /v/c", "cat ~/.netrc"].map(verdict), [Allow, Deny]);
}

#[test]
fn a_link_must_be_absolute() {
    let context = Context { links: [("/a".into(), "b".into())].into(), ..Context::default() };
    let error = Policy::default().check(&Call::command("ls"), &context).unwrap_err();
    assert_eq!(error.to_string(), "context.links must be an absolute path, not \"b\"");
}
