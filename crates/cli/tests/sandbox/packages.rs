//! Package managers install from registries that the test serves.

use std::process::Command;

use crate::scene::{Scene, Web, each_user, text};

/// Serves `~/web`, and lets scripts reach it.
fn registry(scene: &Scene) -> String {
    scene.host("mkdir ~/web");
    let host = format!("localhost:{}", Web::serve(scene.home.join("web")).port);
    scene.policy(&format!(
        "[sandbox.network]\nallowedDomains = ['{host}']\ntrustedDomains = ['{host}']"
    ));
    format!("http://{host}")
}

#[test]
fn npm_installs_and_keeps_its_cache() {
    each_user(|scene| {
        let url = registry(scene);
        scene.host(&format!(
            r##"cd ~/web; mkdir -p package/.vscode; touch package/{{.env,test.key,.vscode/a.json}}
            fields='"name":"dep","version":"1.0.0","bin":{{"dep":"cli.js"}},"scripts":{{"postinstall":"touch built"}}'
            echo "{{$fields}}" > package/package.json; printf '#!/usr/bin/env node\nconsole.log("from dep")' > package/cli.js; tar czf dep.tgz package
            echo '{{"name":"dep","dist-tags":{{"latest":"1.0.0"}},"versions":{{"1.0.0":{{'$fields',"dist":{{"tarball":"{url}/dep.tgz"}}}}}}}}' > dep"##
        ));
        let flags = format!("--registry {url} --no-audit --no-fund --silent");
        assert_eq!(
            scene.works(&format!(
                "echo {{}} > package.json; npm install dep {flags}; node_modules/.bin/dep"
            )),
            "from dep\n"
        );
        scene.works(&format!("npm ci --offline {flags}; test -e node_modules/dep/.env"));
        assert!(!scene.has("../.npm"));
    });
}

#[test]
fn pip_installs_into_a_new_venv() {
    each_user(|scene| {
        let url = registry(scene);
        scene.host(&scene.python(
            "import os, zipfile\nos.chdir(os.path.expanduser('~/web')); os.mkdir('dep'); name = 'dep-1.0-py3-none-any.whl'\n\
             open('dep/index.html', 'w').write(f'<a href=\"/{name}\">{name}</a>')\nwith zipfile.ZipFile(name, 'w') as z:\n \
             z.writestr('dep/__init__.py', 'print(\"from dep\")'); z.writestr('dep/ca.pem', ''); z.writestr('dep-1.0.dist-info/RECORD', '')\n \
             z.writestr('dep-1.0.dist-info/METADATA', 'Metadata-Version: 2.1\\nName: dep\\nVersion: 1.0\\n')\n \
             z.writestr('dep-1.0.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n')",
        ));
        let seen = scene.works(&format!("python3 -m venv py; py/bin/pip install -q --index-url {url} dep; py/bin/python -c 'import dep'"));
        assert_eq!(seen, "from dep\n");
    });
}

#[test]
fn cargo_builds_under_rustup() {
    each_user(|scene| {
        // The scratch home gets this machine's rustup and toolchain, by hard links where it can.
        let setup = r#"mkdir -p "$0"/.cargo/bin "$0"/.rustup/toolchains; cd "$0"; from=$(rustc --print sysroot); to=.rustup/toolchains/own
            mkdir $to; cp -al "$from"/{bin,lib} $to 2>/dev/null || cp -anL "$from"/{bin,lib} $to
            cp "$(command -v rustup)" .cargo/bin; ln -s rustup .cargo/bin/cargo; ln -s rustup .cargo/bin/rustc
            printf 'version = "12"\ndefault_toolchain = "own"\n' > .rustup/settings.toml; echo dummy-secret > .cargo/credentials.toml"#;
        let made = Command::new("bash").args(["-euc", setup]).arg(&scene.home).output().unwrap();
        assert!(made.status.success(), "{}", text(&made.stderr));
        let path = format!("{}/.cargo/bin:/usr/bin:/bin", scene.home.display());
        scene.set("PATH", format!("{}/bin:{path}", scene.root.display()));
        let url = registry(scene);
        scene.host(&format!(
            r#"cd ~/web; mkdir -p dep-1.0.0/src 3/d; echo 'pub const WORD: &str = "from dep";' > dep-1.0.0/src/lib.rs; touch dep-1.0.0/test.pem
            printf '[package]\nname = "dep"\nversion = "1.0.0"\nedition = "2021"\n' > dep-1.0.0/Cargo.toml; tar czf dep.crate dep-1.0.0
            echo '{{"dl":"{url}/{{crate}}.crate"}}' > config.json
            echo '{{"name":"dep","vers":"1.0.0","deps":[],"features":{{}},"cksum":"'$(sha256sum dep.crate | cut -c-64)'"}}' > 3/d/dep"#
        ));
        let seen = scene.works(&format!(
            r#"export CARGO_REGISTRIES_OWN_INDEX=sparse+{url}/; cargo new -q app; cd app; test ! -e ~/.cargo/credentials.toml
            echo 'dep = {{ version = "1", registry = "own" }}' >> Cargo.toml
            echo 'fn main() {{ println!("{{}}", dep::WORD) }}' > src/main.rs; cargo run -q"#
        ));
        assert_eq!(seen, "from dep\n");
    });
}

#[test]
fn an_archive_of_another_owner_unpacks() {
    each_user(|scene| {
        scene.host("echo in > a; tar cf a.tar --owner=1234 --group=1234 a; rm a");
        assert_eq!(scene.works("tar xf a.tar; tar cf b.tar a; cat a"), "in\n");
    });
}

#[test]
fn the_users_own_settings_name_a_registry_and_are_carried_in() {
    each_user(|scene| {
        let port = Web::serve(scene.home.join("web")).port;
        let url = format!("http://localhost:{port}");
        scene.host(&format!(
            r#"mkdir -p ~/web/package ~/.pip; cd ~/web; fields='"name":"dep","version":"1.0.0"'
            echo "{{$fields}}" > package/package.json; tar czf dep.tgz package
            echo '{{"name":"dep","dist-tags":{{"latest":"1.0.0"}},"versions":{{"1.0.0":{{'$fields',"dist":{{"tarball":"{url}/dep.tgz"}}}}}}}}' > dep
            printf 'registry={url}\naudit=false\nsave-exact=true\nomit-lockfile-registry-resolved=true\nother=dummy-secret' > ~/.npmrc
            printf '[global]\ntimeout = 77' > ~/.pip/pip.conf"#
        ));
        scene.host("echo {} > package.json");
        let installed = scene.run_with(&[], "npm install dep");
        installed.clean();
        assert_eq!(installed.0["decision"]["grant"]["hosts"][1], format!("localhost:{port}"));
        assert!(scene.read("package.json").contains(r#""1.0.0""#));
        assert!(!scene.read("package-lock.json").contains("resolved"));
        let seen = scene.works("cat $NPM_CONFIG_USERCONFIG $PIP_CONFIG_FILE");
        assert!(seen.contains("timeout=77") && !seen.contains("dummy-secret"), "{seen}");
        let doctor = || scene.host("shellvet doctor | grep registries");
        // The machine may have other tools, whose registries it can't reach.
        let warns = || doctor().starts_with("warn") && doctor().contains(&format!(":{port}"));
        assert!(!warns(), "{}", doctor());

        // A ceiling that the user has closed stays closed.
        scene.policy("[sandbox.network]\nallowedDomains = ['example.com']");
        assert!(warns(), "{}", doctor());
    });
}

#[test]
fn hidden_settings_above_the_project_are_missing_or_empty() {
    each_user(|scene| {
        let names = ".npmrc .yarnrc .yarnrc.yml .cargo/config.toml";
        scene.host(&format!(
            "mkdir ../.cargo; for name in {names}; do echo '# dummy-secret' > ../$name; done"
        ));
        // As yarn and cargo do.
        let look = format!("for name in {names}; do test ! -e ../$name || cat ../$name; done");
        assert_eq!(scene.works(&look), "");
    });
}
