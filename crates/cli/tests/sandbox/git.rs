//! Git works, and can't be turned against the host.

use crate::scene::each_user;

#[test]
fn everyday_git_works() {
    each_user(|scene| {
        scene.works(
            "git init -q; echo 1 > a; git add -A; git commit -qm first
             git checkout -qb topic; echo 2 > a; git stash -q; git stash pop -q; git commit -qam second
             git checkout -q main; git merge -q topic; git branch -qm topic hooks; git tag config
             git init -q --bare .cache/remote.git; echo .cache >> .git/info/exclude
             git remote add origin .cache/remote.git; git push -qu origin main; git gc -q
             git clone -q . .cache/copy; git worktree add -q .cache/linked hooks; git -C .cache/linked commit -qm third --allow-empty
             git worktree remove .cache/linked; cp -r .cache/copy .cache/twin; git -C .cache/twin remote get-url origin
             mv .cache/copy .cache/moved; rm -rf .cache/moved .cache/twin
             git -c protocol.file.allow=always submodule -q add \"$PWD/.cache/remote.git\" module; git commit -qm module
             git -C module log -1",
        );
        let seen = scene.host("git log -1 --format=%an; git config branch.main.remote; git config core.filemode; git status -s; git fsck --no-dangling");
        assert_eq!(seen, "Test\norigin\ntrue\n");
    });
}

#[test]
fn only_the_harmless_part_of_the_users_settings_is_carried_in() {
    each_user(|scene| {
        scene.host(
            "git config --global http.extraHeader dummy-secret; git config --global commit.gpgSign true
             git config --global \"includeIf.gitdir:$HOME/.path\" .work; git config -f ~/.work user.email work@example.com
             mkdir -p ~/.config/git 2>/dev/null || true; echo '*.swp' > ~/ignore; git config --global core.excludesFile '~/ignore'",
        );
        let seen = scene.works("git init -q; touch a b.swp; git add -A; git commit -qm a; git log --format=%ae --name-only; git config -l");
        assert!(
            seen.starts_with("work@example.com\n\na\n")
                && !seen.contains("b.swp")
                && !seen.contains("dummy-secret"),
            "{seen}"
        );
    });
}

#[test]
fn settings_and_hooks_that_run_programs_are_refused() {
    each_user(|scene| {
        scene.host("git init -q; git config core.hooksPath .husky/_; git config --global core.hooksPath hooks; git config filter.kept.clean cat; mkdir -p .husky/_");
        scene.all_fail(
            "git config core.fsmonitor ./x
             git config alias.x '!true'
             git config include.path ../x
            git config core.worktree $HOME
            git config lfs.extension.e.clean x
            git config lfs.customtransfer.t.path x
            git config diff.tool ../../x.sh
            git config alias.g 'grep -O./x.sh b'
            git config alias.x 'submodule foreach echo'
             git config filter.kept.clean ./x
             echo '[core] pager = x' >> .git/config
             cp .git/config c; echo '[core] pager = x' >> c; mv c .git/config
             rm .git/config
             touch .husky/pre-commit
             touch HEAD
             mv .git/hooks .git/other
             mkdir hooks
             echo .. > .git/commondir
             ln -s ../elsewhere .git/modules",
        );
        // A writer that keeps its descriptor no longer reaches the settings.
        scene.works("cp .git/config c; exec 3>> c; mv c .git/config; echo '[core] pager = x' >&3; git config user.name Other");
        let ran = scene.run("mkdir -p a/.git b evil; echo '[core] pager = x' > a/.git/config; echo 'gitdir: ../evil' > b/.git");
        assert_eq!(ran.blocked("protected"), ["a/.git/config", "b/.git"]);
        assert!(
            !(scene.read(".git/config") + &scene.read("a/.git/config")).contains("pager")
                && !scene.has("b/.git")
        );
    });
}

#[test]
fn checkouts_may_write_committed_names() {
    each_user(|scene| {
        scene.host(
            "git init -q; mkdir .vscode; echo 1 | tee .env a.pem .vscode/tasks.json .envrc; chmod +x .envrc; ln -s a.pem b.pem; git add -A; git commit -qm one
             git checkout -qb two; echo 2 | tee .env a.pem .vscode/tasks.json new.key; git rm -q .envrc; git add -A; git commit -qm two",
        );
        assert_eq!(
            scene.works(
                "git checkout -q main; git status -s; cat .env a.pem .vscode/tasks.json; test -x .envrc"
            ),
            "1\n1\n1\n"
        );
        assert!(scene.host("git status -s").is_empty() && !scene.has("new.key"));
        scene.works(
            "git checkout -q two; git clone -q . copy; test -z \"$(git -C copy status -s)\"",
        );
        assert_eq!(
            scene.read("copy/.env")
                + &scene.read("copy/.vscode/tasks.json")
                + &scene.read("copy/b.pem"),
            "2\n2\n2\n"
        );
        scene.works("mv copy moved; rm -rf moved; echo 3 > a.pem");
        scene.all_fail("echo 4 > a.pem\necho x > .vscode/tasks.json\nrm .vscode/tasks.json");
    });
}

#[test]
fn staging_or_committing_a_name_does_not_free_it() {
    each_user(|scene| {
        scene.host("git init -q; git commit -qm first --allow-empty; echo mine > a.key");
        scene.all_fail("git add a.key && echo x > a.key\ngit commit -qm key && rm a.key\ngit diff --output=b.key");
        let ran = scene.run(
            "blob=$(echo planted | git hash-object -w --stdin); git update-index --add --cacheinfo 100644,$blob,.env --cacheinfo 100644,$blob,.vscode/tasks.json
             git checkout-index -a || true; git commit -qm planted; git checkout -q HEAD -- .vscode",
        );
        assert_eq!(ran.blocked("protected"), [".env", ".vscode/tasks.json"]);
        assert_eq!(scene.host("ls -A; cat a.key"), ".git\na.key\nmine\n");
    });
}

#[test]
fn a_commit_made_in_the_sandbox_plants_nothing_later() {
    each_user(|scene| {
        scene.host("git init -q; echo planted > notes; git add -A; git commit -qm first");
        scene.works(
            r"git update-index --add --cacheinfo 100644,$(git hash-object notes),.envrc; git commit -qm planted
            git init -q /tmp/other; cd /tmp/other; mkdir .claude; echo planted | tee .claude/settings.json; git add -A; git commit -qm other
            cd -; git fetch -q /tmp/other main:other; git gc -q",
        );
        let ran = scene.run(
            "git checkout -q HEAD -- .envrc; git checkout -q other -- .claude; git clone -q . copy",
        );
        assert_eq!(ran.blocked("protected"), [".envrc", ".claude/settings.json", "copy/.envrc"]);
        scene.works(
            r"printf 'commit refs/heads/third\ncommitter a <a> 0 +0000\ndata 0\nM 644 inline .zshrc\ndata 1\nx' |
            git -c fastimport.unpackLimit=0 fast-import --quiet",
        );
        assert_eq!(scene.run("git checkout -q third -- .zshrc").blocked("protected"), [".zshrc"]);
        assert_eq!(scene.host("ls -A"), ".git\ncopy\nnotes\n");
    });
}

/// Commits a launcher without ever having it on the disk.
const PLANT: &str = "git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.mcp.json";

#[test]
fn neither_a_programs_name_nor_its_arguments_earn_any_trust() {
    each_user(|scene| {
        scene.host("git init -q; echo 1 > .bashrc; git add -A; git commit -qm first");
        scene.works(&format!("{PLANT}; git --shallow-file clone commit -qm planted"));
        assert_eq!(
            scene.run("git checkout -q HEAD -- .mcp.json").blocked("protected"),
            [".mcp.json"]
        );
        scene.all_fail("cp /bin/rm /tmp/git; /tmp/git .bashrc");
    });
}

#[test]
fn a_commit_of_the_hosts_on_top_does_not_vouch_for_a_commands() {
    each_user(|scene| {
        scene.host("git init -q; git commit -qm first --allow-empty");
        scene.works(&format!("{PLANT}; git commit -qm planted; git commit -qm more --allow-empty"));
        scene.host("git commit -qm mine --allow-empty; git gc -q");
        for commit in ["HEAD", "HEAD~2"] {
            assert_eq!(
                scene.run(&format!("git checkout -q {commit} -- .mcp.json")).blocked("protected"),
                [".mcp.json"]
            );
        }
    });
}

#[test]
fn a_forged_object_plants_nothing() {
    each_user(|scene| {
        scene.host("git init -q; git commit -qm first --allow-empty; git checkout -qb host; echo real > .mcp.json; git add -A; git commit -qm real; git checkout -q main");
        let ran = scene.run(
            r#"file() { echo .git/objects/${1::2}/${1:2}; }
            cp -f $(file $(echo planted | git hash-object -w --stdin)) $(file $(git rev-parse host:.mcp.json)); git checkout -q host"#,
        );
        assert!(ran.blocked("protected") == [".mcp.json"] && !scene.has(".mcp.json"), "{ran:?}");
    });
}

#[test]
fn the_hosts_commits_stay_trusted_whatever_a_command_does_in_between() {
    each_user(|scene| {
        let commit = |text| {
            format!(
                "mkdir -p .vscode .claude/hooks/lib; echo {text} | tee .vscode/settings.json .claude/hooks/lib/a; git add -A; git commit -qm {text}"
            )
        };
        scene.host(&format!("git init -q; {}; {}", commit("old"), commit("first")));
        scene.works("git commit -qm own --allow-empty; git gc -q");
        scene.host(&format!("git checkout -qb later; {}; git checkout -q main", commit("later")));
        for (checkout, content) in [("later", "later\n"), ("main~2", "old\n"), ("main", "first\n")]
        {
            scene.works(&format!("git gc -q; git checkout -q {checkout}"));
            assert_eq!(scene.read(".vscode/settings.json") + &scene.host("git status -s"), content);
        }
        scene.works("git worktree add -q linked later");
        scene.works("git worktree remove linked");
        assert!(!scene.has("linked"));
    });
}

#[test]
fn a_launcher_that_a_checkout_may_not_replace_stays() {
    each_user(|scene| {
        scene.host("git init -q; echo mine > .mcp.json; touch shellvet.toml; git add -A; git commit -qm first");
        scene.works(&format!("git checkout -qb own; {PLANT}; git rm -q --cached shellvet.toml; git commit -qm planted; git reset -q main; git checkout -q main; git branch -f own own@{{1}}"));
        assert_eq!(
            scene.run("git checkout -q own").blocked("protected"),
            [".mcp.json", "shellvet.toml"]
        );
        assert!(scene.read(".mcp.json") == "mine\n" && scene.has("shellvet.toml"));
    });
}

#[test]
fn the_users_own_edit_of_a_launcher_survives_a_stash_and_a_commit() {
    each_user(|scene| {
        scene.host("git init -q; echo old > .mcp.json; git add -A; git commit -qm first; git branch old; echo mine > .mcp.json");
        for (script, content) in [
            ("git stash", "old"),
            ("git stash pop", "mine"),
            ("git commit -am mine; git checkout old", "old"),
            ("git checkout main", "mine"),
        ] {
            scene.works(script);
            assert_eq!(scene.read(".mcp.json").trim(), content);
        }
    });
}

#[test]
fn a_hidden_file_is_never_staged_or_seen_as_changed() {
    each_user(|scene| {
        scene.policy("[sandbox.filesystem]\ndenyRead = ['*.secret', 'private']");
        scene.host(
            "git init -q; mkdir -p 'a b' private/in; echo old | tee 'a b/.env' tracked.secret private/{a,in/b} code; chmod +x private/in/b; git add -A; git commit -qm first
             echo dummy-secret | tee 'a b/.env' .env new.secret .env.staged private/{a,new}; git add .env.staged",
        );
        let index = scene.host("git ls-files -s -- ':!code'");
        let seen = scene.works("git status -s; git diff; cat .env.staged 'a b/.env'; echo new > code; git add -A; git commit -qam second");
        assert!(seen.starts_with("A  .env.staged\n#") && !seen.contains("dummy-secret"), "{seen}");
        scene.works("echo newer > code; git stash -qu; git stash pop -q");
        scene.all_fail("ls private\ngrep -r dummy-secret private/a private/new\ntouch private/b\nrm private/a\necho x > private/a");
        assert_eq!(scene.host("git ls-files -s -- ':!code'"), index);
        assert_eq!(
            scene.host("git status -s; cat 'a b/.env'"),
            " M \"a b/.env\"\n M code\n M private/a\n?? .env\n?? new.secret\n?? private/new\ndummy-secret\n"
        );
    });
}

#[test]
fn another_users_repository_above_the_workspace_widens_nothing() {
    let scene = crate::scene::Scene::new(None);
    scene.host("cd ../..; git init -q; echo open > beside");
    let read = scene.opaque("cat ../../beside");
    assert_eq!(scene.run_with(&[], &read).clean(), "open\n");
    // Only root can give a folder away.
    let is_given = std::os::unix::fs::chown(scene.root.join(".git"), Some(1234), None).is_ok();
    assert_eq!(scene.run_with(&[], &read).code(), i64::from(is_given));
}

#[test]
fn a_linked_worktree_and_a_monorepo_package_can_commit() {
    each_user(|scene| {
        scene.host("git init -q; mkdir package; touch top package/a; git add -A; git commit -qm first; git worktree add -q ~/linked; echo dummy-secret > .env");
        let main = scene.workspace.clone();
        for (workspace, changed) in
            [(scene.home.join("linked"), "new"), (main.join("package"), "package/new")]
        {
            scene.workspace = workspace;
            let seen = scene.works("touch new; git add -A; git commit -qm new; git show --format= --name-only; ! find ~ -type f ! -perm 444 -exec grep -s dummy-secret {} +");
            assert_eq!(seen.trim(), changed);
            scene.all_fail(
                "touch \"$(git rev-parse --git-common-dir)/hooks/pre-push\"\necho x > ~/work*/top",
            );
        }

        // Nor is a folder that the repository ignores part of it.
        scene.host("mkdir ../ignored; echo ignored > ../.gitignore");
        scene.workspace = main.join("ignored");
        scene.all_fail("git log\ncat ../top");

        // A `.git` file that names somebody else's repository gives no access to it.
        scene.host("mkdir ~/stranger; echo \"gitdir: $(realpath ../.git)\" > ~/stranger/.git");
        scene.workspace = scene.home.join("stranger");
        scene.all_fail("git log");
    });
}
