//! What a command can't see.

use crate::scene::{Scene, each_user, eventually, is_landlock, signal};
use crate::serve::Serve;

/// Prints the files that give the secret away. It doesn't read notices, which would be a violation.
const SEARCH: &str =
    "find -L ~ -type f ! -perm 444 -exec grep -sl dummy-secret {} + 2>/dev/null || true";

#[track_caller]
fn search(scene: &Scene, then: &str) -> String {
    scene.run(&format!("{SEARCH}; {then}")).clean_but_for_comments()
}

#[test]
fn home_and_the_hosts_own_places_are_hidden() {
    each_user(|scene| {
        scene.host("mkdir ~/.ssh ~/docs; echo dummy-secret | tee ~/.ssh/id ~/notes ~/docs/.env; echo open > ~/docs/a; ln -s ~/notes leads-out");
        scene.policy("[sandbox.filesystem]\nallowRead = ['~/docs']");
        let listed =
            search(scene, &format!("cat ~/docs/a; ls -A {} | tr '\\n' ,", scene.home.display()));
        // With Landlock, the way to the caches leads through home.
        let caches = if is_landlock() { ".cache," } else { "" };
        assert_eq!(listed, format!("open\n{caches}docs,work space,"));
        let in_run = scene.run("ls -A /run").stdout().replace("shellvet-bin\n", "");
        assert_eq!(in_run, if is_landlock() { "" } else { "shellvet\n" });
        let ran = scene.all_fail("cat /etc/shadow\ncat leads-out\necho x > leads-out\ntouch ../new\ntouch ../.ssh/new\ntouch ~/docs/new");
        assert_eq!(ran.blocked("readOnly").len(), 4, "{ran:?}");
        assert_eq!(scene.run_with(&[], "cat ~/notes").blocked("hidden").len(), 1);

        scene.policy("[sandbox.filesystem]\nallowRead = ['~']");
        assert_eq!(scene.run("grep -rsl dummy-secret .. | xargs basename").stdout(), "notes\n");
    });
}

#[test]
fn a_toolchain_is_whole_but_its_neighbours_are_hidden() {
    each_user(|scene| {
        scene.host(
            r#"cd; mkdir -p {one,two}/{bin,lib} project/{bin,lib,.git} .local/{bin,share}; echo dummy-secret | tee project/a .local/share/a
            for tool in one two; do echo $tool > $tool/lib/data; printf '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/data"' > $tool/bin/$tool; done
            chmod +x */bin/*; ln -s ~/two/bin/two .local/bin"#,
        );
        scene.set(
            "PATH",
            format!(
                "{0}/one/bin:{0}/project/bin:{0}/.local/bin:{1}",
                scene.home.display(),
                scene.env[1].1
            ),
        );
        assert_eq!(scene.works(&format!("one; two; {SEARCH}")), "one\ntwo\n");
    });
}

#[test]
fn secrets_are_hidden_under_every_name() {
    each_user(|scene| {
        scene
            .policy("[sandbox.filesystem]\ndenyRead = ['*.secret', 'private', 'node_modules/a/b']");
        scene.host(
            r"mkdir -p a/private node_modules/a $'odd\n\xff'; echo example > .env.example
              echo dummy-secret | tee .env a/.env.local a/private/x a/b.secret node_modules/c.secret node_modules/a/b $'odd\n\xff/.env' real
              ln .env twin; ln -s real .env.linked",
        );
        assert_eq!(search(scene, "cat .env.example"), "example\n");
        let read = scene.run(". ./.env; cat .env");
        assert!(read.stdout().starts_with("# shellvet hides"));
        assert_eq!((read.code(), read.blocked("hidden")), (0, vec![".env"]));
        scene.run_with(&[], "ls -l .env").clean();
        scene.all_fail("cat a/b.secret\nls a/private\nmv a b\ntouch a/private/new");
        scene.policy("[sandbox.filesystem]\nallowRead = ['.env.local']");
        assert_eq!(scene.works("cat a/.env.local"), "dummy-secret\n");
    });
}

#[test]
fn a_locked_folder_does_not_shelter_a_secret_from_hiding() {
    each_user(|scene| {
        scene.host("mkdir a; echo dummy-secret > a/.env");
        for mode in ["000", "400", "100"] {
            scene.host(&format!("chmod {mode} a"));
            assert!(
                !scene.run("chmod 700 a || true; cat a/.env").stdout().contains("dummy-secret")
            );
        }
    });
}

#[test]
fn a_link_in_the_workspace_cannot_steer_a_mount() {
    each_user(|scene| {
        scene.host("mkdir -p ~/private/bin ~/private/lib; echo dummy-secret > ~/private/a");
        scene.policy("[sandbox.filesystem]\nallowRead = ['./data']\nallowWrite = ['./out']");
        let path = format!("{}:{}/tools/bin", scene.env[1].1, scene.workspace.display());
        scene.set("PATH", path);
        scene.works("for name in data out tools; do ln -s ~/private $name; done");
        scene.all_fail("cat data/a\ncat tools/a\ntouch out/b");
    });
}

#[test]
fn secrets_of_other_names_are_hidden_unless_they_are_public() {
    each_user(|scene| {
        scene.host(
            r"git init -q; mkdir -p dist node_modules/a; key='-----BEGIN PRIVATE KEY-----'
            echo $key committed > test.pem; git add -A; git commit -qm first; echo $key shipped > node_modules/a/a.key
            echo dummy-secret | tee .envrc .dev.vars .netrc a.tfvars terraform.tfstate id_ed25519 .bash_history dist/.env
            echo $key dummy-secret | tee a.pem dist/b.key; echo '-----BEGIN CERTIFICATE-----' > cert.pem
            printf 'save-exact=true\n//example.com/:_authToken=dummy-secret\n' > .npmrc",
        );
        let seen =
            search(scene, "cat .npmrc; cut -d- -f6,11 cert.pem test.pem node_modules/a/a.key");
        assert_eq!(
            seen,
            "save-exact=true\nBEGIN CERTIFICATE-\nBEGIN PRIVATE KEY- committed\nBEGIN PRIVATE KEY- shipped\n"
        );
        assert!(
            !scene.run("cat .envrc .dev.vars .netrc a.tfvars dist/.env").stdout().contains("dummy")
        );
        scene.all_fail("mv dist/.env dist/open\nln dist/.env dist/open\nmv dist node_modules/b\necho >> dist/.env");
    });
}

#[test]
fn a_build_can_replace_and_use_the_secrets_in_its_output() {
    each_user(|scene| {
        scene
            .host("mkdir -p dist/a; echo dummy-secret | tee dist/.env dist/a/.env dist/.env.local");
        assert_eq!(scene.works("rm -r dist/a; echo own > dist/.env; echo own > next; mv next dist/.env.local; sleep .2; cat dist/.env"), "own\n");
        assert_eq!(scene.works("cat dist/.env*"), "own\nown\n");
        scene.host("echo dummy-secret >> dist/.env");
        assert_eq!(search(scene, ""), "");
    });
}

#[test]
fn a_secret_saved_while_a_job_runs_is_soon_hidden_from_it() {
    each_user(|scene| {
        scene.host("echo old > .env");
        let mut serve = Serve::start(scene);
        let wait = "echo up; until [ -e go ] && grep -q hides .env && grep -q hides .env.local; do sleep .01; done; cat .env*";
        let (job, _) = serve.job(&scene.opaque(wait));
        scene.host("echo dummy-secret | tee next .env.local; mv next .env; touch go");
        let output = serve.request("jobOutput", serde_json::json!({ "job": job, "wait": 60_000 }));
        assert!(output["output"]["stdout"].as_str().unwrap().starts_with("# shellvet hides"));
    });
}

#[test]
fn a_hidden_file_that_is_replaced_is_covered_again_without_waiting_for_the_runner() {
    each_user(|scene| {
        scene.host("echo old > .env");
        let mut serve = Serve::start(scene);
        serve.job(&scene.opaque(
            "echo up; for round in 1 2; do until [ -e go$round ] && grep -q hides .env; do sleep .01; done; touch seen$round; done",
        ));
        signal(serve.child.id(), "STOP");
        let saves = [
            "echo dummy-secret > next; mv next .env",
            "mv .env old; echo dummy-secret > .env; rm old",
        ];
        for (round, save) in (1..).zip(saves) {
            scene.host(&format!("{save}; touch go{round}"));
            eventually("the cover", || scene.has(format!("seen{round}")));
        }
        signal(serve.child.id(), "CONT");
    });
}

/// Each step puts a secret where the last survey saw none.
fn secrets_added_later_are_hidden(scene: &Scene, mut search: impl FnMut() -> String) {
    for step in [
        "true",
        "echo dummy-secret > d1/.env",
        "echo dummy-secret > next; mv next d1/.env",
        "rm d1/.env; echo dummy-secret > d1/.env",
        "mkdir -p d2/new/er; echo dummy-secret > d2/new/er/.env.local",
        "mv d2 d9000; mkdir -p d2/new/er; echo dummy-secret > d2/new/er/.env",
        "echo dummy-secret > d9000/new/.env",
        "mv d9000 a-first; echo dummy-secret > a-first/.env",
        "echo dummy-secret > a-first/new/.env.more",
        "mkdir -p ~/made/in; echo dummy-secret > ~/made/in/.env; mv ~/made d3/",
        "rm -r d3; mkdir -p d3/made; echo dummy-secret > d3/made/.env",
    ] {
        scene.host(step);
        assert_eq!(search(), "", "after {step}");
    }
}

#[test]
fn a_prepared_sandbox_and_an_index_see_a_new_secret() {
    // The larger workspace gets a stored index, and is watched.
    for folders in [3, 150] {
        each_user(|scene| {
            scene.host(&format!("mkdir d{{1..{folders}}}"));
            let (mut serve, search) = (Serve::start(scene), scene.opaque(SEARCH));
            secrets_added_later_are_hidden(scene, || serve.run(&search).clean_but_for_comments());
        });
        each_user(|scene| {
            scene.host(&format!("mkdir d{{1..{folders}}}; sleep .05"));
            secrets_added_later_are_hidden(scene, || search(scene, ""));
        });
    }
}
