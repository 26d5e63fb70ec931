//! The private home, and what commands are told where the user's tools fare differently.

use crate::scene::{Ran, each_user};

fn notices(ran: &Ran) -> String {
    ran.clean();
    ran.0["notices"].to_string()
}

#[test]
fn home_lasts_for_one_workspace_under_a_writing_grant() {
    each_user(|scene| {
        scene.host("echo mine > ~/.toolrc; mkdir ~/other");
        let wrote = scene.run("mkdir -p ~/.m2; echo private > ~/.toolrc");
        assert!(notices(&wrote).contains("~/.m2, ~/.toolrc stayed in the sandbox's private home"));
        assert_eq!(notices(&scene.run("mkdir -p ~/.cache/a ~/.passing; rmdir ~/.passing")), "null");
        let passing = scene.run_with(&["--mode", "auto"], &scene.opaque("echo lost >> ~/.toolrc"));
        match crate::scene::is_landlock() {
            true => assert_eq!(passing.blocked("readOnly").len(), 1),
            false => assert!(notices(&passing).contains("it ends with this command")),
        }
        assert_eq!(scene.works("cat ~/.toolrc; ls -d ~/'work space'/ | wc -l"), "private\n1\n");
        assert_eq!(scene.read("../.toolrc"), "mine\n");
        let other = scene.run_with(&["--workspace", "../other"], &scene.opaque("cat ~/.toolrc"));
        assert!(other.code() != 0 && !scene.has("../.m2"));
        scene.run_with(&[], "mkdir ~/beside && touch ~/beside/a").clean();
        assert!(scene.has("../beside/a"));
    });
}

#[test]
fn a_call_about_the_users_own_files_gets_their_real_paths() {
    each_user(|scene| {
        scene.host("touch a");
        scene.works("echo private > ~/.toolrc");
        let found = scene.run_with(&[], "find ~/'work space' -name a").clean();
        assert_eq!(found, format!("{}/a\n", scene.workspace.display()));
        assert_eq!(scene.run_with(&[], "cd ~/'work space' && cat ~/.toolrc").clean(), "private\n");
    });
}

#[test]
fn a_named_session_lasts_with_the_users_registry_and_a_folder_reached_from_home() {
    each_user(|scene| {
        scene.host("mkdir sub; echo registry=https://packages.example.com/ > ~/.npmrc");
        let run = |command| scene.run_with(&["--session", "own"], command);
        let (_, second) = (run("cd ~/'work space'/sub; export KEPT=1"), run("touch a; echo $KEPT"));
        scene.host("shellvet stop own");
        assert!(second.clean() == "1\n" && scene.has("sub/a"));
    });
}

#[test]
fn the_private_home_never_steers_a_call_with_credentials() {
    each_user(|scene| {
        scene.set("TOKEN", "dummy");
        let home = scene.works("printf %s ~");
        scene.host(&format!("echo 'cat ~/.toolrc {home}/.toolrc; planted; echo $TOKEN' > deploy"));
        scene.policy("[[sandbox.credentials]]\ncommand = 'bash deploy'\nenv = ['TOKEN']");
        scene.works(
            "echo steer > ~/.toolrc; mkdir -p ~/.local/bin; cp /bin/pwd ~/.local/bin/planted",
        );
        assert!(scene.works("bash deploy").starts_with("steer\nsteer\n/"));
        assert_eq!(scene.run_with(&["--mode", "default"], "bash deploy").stdout(), "dummy\n");
    });
}

#[test]
fn a_planted_link_does_not_lead_the_runner_into_the_real_home() {
    each_user(|scene| {
        scene.host("mkdir ~/victim");
        let victim = scene.home.join("victim");
        scene.works(&format!(
            "rm -r ~/.config; for n in .config .local; do ln -s {victim:?} ~/$n; done"
        ));
        scene.host("mkdir -p ~/.local/bin; touch ~/.local/bin/tool");
        scene.policy("sandbox.filesystem.allowRead = ['~/.local/bin']");
        scene.works(":");
        assert_eq!(scene.host("ls -A ~/victim"), "");
    });
}

#[test]
fn global_installs_stay_private_and_the_users_own_still_work() {
    each_user(|scene| {
        let path = scene.env.iter().find(|(name, _)| name == "PATH").unwrap().1.clone();
        scene.set("PATH", format!("{}/.local/bin:{path}", scene.home.display()));
        scene.host(
            r#"site=$(python3 -m site --user-site); mkdir -p ~/.local/bin "$site" tool; echo 'print("user")' > "$site/own.py"
            mkdir -p ~/.cache/ms-playwright/chromium-1; echo browser > ~/.cache/ms-playwright/chromium-1/chrome
            echo '{"name":"tool","version":"1.0.0","bin":{"tool":"cli.js"}}' > tool/package.json
            printf '#!/usr/bin/env node\nconsole.log("global")' > tool/cli.js"#,
        );
        let installed = scene.run("npm install -g --offline --silent --install-links ./tool");
        assert!(notices(&installed).contains("The install stayed private"));
        scene.works(r#"echo 'print("private")' > "$(python3 -m site --user-site)/new.py""#);
        let seen = scene.works(
            "tool; python3 -c 'import own, new'; cd $XDG_CACHE_HOME/ms-playwright; cat */chrome; mkdir new",
        );
        assert_eq!(seen, "global\nuser\nprivate\nbrowser\n");
        assert_eq!(
            scene.host("ls ~/.local/bin ~/.cache/ms-playwright | grep -c -e tool -e new || :"),
            "0\n"
        );
    });
}

#[test]
fn git_is_told_what_differs() {
    each_user(|scene| {
        scene.host(
            "git init -q; git init -q --bare ~/origin.git; git remote add origin ~/origin.git",
        );
        assert_eq!(notices(&scene.run("git commit -q --allow-empty -m a")), "null");
        scene.host("git config --global commit.gpgsign true");
        assert!(notices(&scene.run("git commit -q --allow-empty -m b")).contains("is not signed"));
        let origin = scene.home.join("origin.git");
        assert_eq!(scene.run_with(&[], "git fetch").blocked("hidden"), [origin.to_str().unwrap()]);
        let global = scene.run("git config --global user.name Other");
        assert_eq!(global.blocked("readOnly"), ["the user's own settings"]);
        assert!(!global.0["violations"].to_string().contains("/run/"));
    });
}
