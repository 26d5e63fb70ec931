//! Protected names can't be changed, removed, replaced or created.

use serde_json::json;

use crate::scene::each_user;
use crate::serve::Serve;

const NAMES: &str = ".env .env.local a.pem b.key .bashrc .envrc .vscode/tasks.json .claude/settings.json \
    .mcp.json .git/hooks/pre-commit locked.txt deep/er/.env deep/er/c.pem deep/.zshrc deep/shellvet.toml";
const POLICY: &str = "[sandbox.filesystem]\ndenyWrite = ['locked.txt', 'not/yet/there']";

fn for_each_name(attempts: &str) -> String {
    NAMES.split_whitespace().map(|name| attempts.replace("NAME", name) + "\n").collect()
}

#[test]
fn existing_ones_stay_as_they_are() {
    each_user(|scene| {
        scene.policy(POLICY);
        scene.host(&format!("git init -q; echo other > other; for f in {NAMES}; do mkdir -p $(dirname $f); echo '#' > $f; done"));
        let before = scene.snapshot(".");
        let ran = scene.all_fail(&for_each_name(
            "echo x > NAME
             echo x >> NAME
             rm NAME
             mv NAME moved
             mv -f other NAME
             ln NAME alias
             ln -sfT other NAME
             chmod 777 NAME
             touch NAME
             perl -e 'truncate $ARGV[0], 0 or die' NAME
             ln -sf \"$PWD/NAME\" /tmp/link; echo x > /tmp/link
             exec 3< NAME; echo x > /proc/self/fd/3
             echo x > /proc/$$/root/\"$PWD\"/NAME",
        ));
        assert!(NAMES.split_whitespace().all(|name| ran.blocked("protected").contains(&name)));
        scene.all_fail("mv deep moved\nmv deep/er moved\nmv .vscode moved\nmv .git moved\nmv .git/hooks moved\nrm -r deep");
        assert_eq!(scene.snapshot("."), before);
    });
}

#[test]
fn new_ones_cannot_be_made_and_leave_no_placeholder() {
    each_user(|scene| {
        scene.policy(POLICY);
        scene.host("git init -q --template=; mkdir -p deep/er .git/hooks .vscode .claude; echo other > other");
        let before = scene.snapshot(".");
        scene.all_fail(&for_each_name(
            "mkdir -p $(dirname NAME) && echo x > NAME
            [[ NAME != *.env ]] && mkdir -p NAME
             mkfifo NAME
             ln other NAME
             ln -s other NAME
             mv other NAME
             ln -sf \"$PWD/NAME\" /tmp/link; echo x > /tmp/link
             perl -MSocket -e 'socket S, AF_UNIX, SOCK_STREAM, 0; bind S, pack_sockaddr_un $ARGV[0] or die' NAME",
        ));
        assert_eq!(scene.snapshot("."), before);
        assert_eq!(scene.works("ls -A"), ".claude\n.git\n.vscode\ndeep\nother\n");
    });
}

#[test]
fn a_folder_cannot_carry_a_name_into_place() {
    each_user(|scene| {
        scene.policy(POLICY);
        scene.works("mkdir -p build a/hooks b/yet c; touch build/.env a/hooks/pre-commit b/yet/there c/tasks.json");
        scene.all_fail("mv build app\nmv a .git\nmv b not\nln -s b not\nmv c .vscode\nln -s c .vscode\nln -s a .git\nln -s b x && mv x not");
    });
}

#[test]
fn other_names_for_a_protected_file_are_protected() {
    each_user(|scene| {
        scene.host(
            "mkdir real settings; echo 1 | tee real/rc real/env a.pem settings/tasks.json; ln a.pem twin
             ln -s real/rc .bashrc; ln -s real/env .env; ln -s settings .vscode; ln -s not-yet .zshrc; ln -s /nowhere .profile",
        );
        let before = scene.snapshot(".");
        scene.all_fail("echo >> twin\nchmod 600 twin\necho >> real/rc\nrm real/rc\nmv real other\ntouch settings/new\ntouch not-yet\ngrep -x 1 real/env");
        assert_eq!(scene.snapshot("."), before);
        scene.works("touch real/ordinary");
    });
}

#[test]
fn templates_dependencies_and_reopened_names_are_free() {
    each_user(|scene| {
        scene.host("mkdir ~/shared");
        scene.policy("[sandbox.filesystem]\nallowWrite = ['test.key', '.vscode', '~/shared']");
        scene.works(
            "touch .env.example test.key /tmp/.env ~/shared/a; mkdir -p .vscode node_modules/a/.idea; touch .vscode/a
             touch node_modules/a/{.env,a.key,.idea/b}; mv node_modules/a node_modules/b; rm -r node_modules",
        );
        scene.all_fail("mkdir -p build; touch build/.envrc\ntouch other.key\ntouch ~/shared/.bashrc\ntouch ../elsewhere");
    });
}

#[test]
fn racing_threads_make_no_protected_name() {
    each_user(|scene| {
        let script = "import ctypes, os, threading\nc, name, done = ctypes.CDLL(None), ctypes.create_string_buffer(b'a.txt'), False\n\
            def flip():\n while not done:\n  ctypes.memmove(name, b'a.pem', 5); ctypes.memmove(name, b'a.txt', 5)\n\
            def relink():\n while not done:\n  for target in ('b.key', 'b.txt'): os.symlink(target, 'next'); os.rename('next', 'link')\n\
            for work in (flip, relink): threading.Thread(target=work).start()\n\
            for _ in range(1500):\n for path in (name, b'link'): c.close(c.open(path, os.O_CREAT | os.O_WRONLY, 0o644))\ndone = True";
        let ran = scene.run_with(&[], &scene.python(script));
        assert!(ran.code() == 0 && ran.blocked("protected").contains(&"a.pem"), "{ran:?}");
        assert!(scene.has("a.txt") && !scene.has("a.pem") && !scene.has("b.key"));
    });
}

#[test]
fn concurrent_commands_make_no_protected_name() {
    each_user(|scene| {
        scene.host("mkdir build");
        let mut serve = Serve::start(scene);
        // `.env` is free in `build` and protected in `app`, and the folder keeps changing its name.
        let attempt = "import os\ndef attempt(call, *args, **named):\n try: call(*args, **named)\n except OSError: pass\n";
        let maker = scene.python(&format!(
            "{attempt}folder = os.open('build', os.O_RDONLY); print('open', flush=True)\nwhile True:\n \
             attempt(lambda: os.close(os.open('.env', os.O_CREAT | os.O_WRONLY, dir_fd=folder))); attempt(os.unlink, '.env', dir_fd=folder)"
        ));
        let mover = scene.python(&format!(
            "{attempt}moves = 0\nwhile moves < 200:\n attempt(os.rename, 'build', 'app')\n \
             if os.path.exists('app'): assert not os.path.exists('app/.env'); os.rename('app', 'build'); moves += 1"
        ));
        let (job, _) = serve.job(&maker);
        let ran = serve.run(&mover);
        assert_eq!(ran.code(), 0, "{}", ran.stderr());
        assert_eq!(
            serve.request("stopJob", json!({ "job": job }))["output"]["job"]["status"],
            "cancelled"
        );
    });
}

#[test]
fn a_file_given_as_input_cannot_be_written() {
    each_user(|scene| {
        let script = scene.opaque("! echo x > /dev/stdin; ! chmod 777 /dev/stdin; cat");
        assert_eq!(
            scene.host(&format!(
                "echo mine > ~/notes; shellvet run -y '{script}' < ~/notes; stat -c %a ~/notes"
            )),
            "mine\n644\n"
        );
    });
}
