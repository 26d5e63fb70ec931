use std::fs;

use super::*;

/// A scratch home with these files, whose workspace is `~/app`.
pub(super) fn machine(files: &[(&str, &str)], variables: &str) -> (tempfile::TempDir, Machine) {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    for (name, text) in files {
        fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
        fs::write(home.join(name), text).unwrap();
    }
    let variables = variables.replace('~', home.to_str().unwrap());
    let variables = variables.split_whitespace().map(|it| it.split_once('=').unwrap());
    let machine = Machine {
        variables: machine::users_own(variables.map(|(a, b)| (a.into(), b.into())).collect()),
        workspace: home.join("app"),
        home: home.to_str().unwrap().to_owned(),
        also_writable: Vec::new(),
    };
    (folder, machine)
}

/// All that a command would get, and the hosts under example.com that are named.
fn carried(files: &[(&str, &str)], variables: &str) -> (String, Vec<String>) {
    let settings = ToolSettings::read(&machine(files, variables).1, "/run");
    let mut text: String = settings.files.iter().map(|it| String::from_utf8_lossy(&it.1)).collect();
    text.extend(settings.variables.iter().map(|(name, value)| format!("{name}={value}\n")));
    let hosts = settings.hosts().into_iter().map(String::from);
    (text, hosts.filter(|host| host.contains("example.com")).collect())
}

#[test]
fn each_tool_keeps_its_registry_and_preferences_but_no_login() {
    let url = "https://me:SECRET@r.example.com/a/";
    for (file, text, kept) in [
        (
            ".npmrc",
            "registry=URL\nsave-exact = true ; why\n//r.example.com/:_authToken=SECRET",
            "save-exact=true\n",
        ),
        (".config/pnpm/rc", "@a:registry=\"URL\"\n_auth=SECRET", "@a:registry=https"),
        (
            ".yarnrc",
            "registry \"URL\"\nignore-scripts true\n_authToken SECRET",
            "\"ignore-scripts\" true",
        ),
        (
            ".yarnrc.yml",
            "npmScopes:\n  a:\n    npmRegistryServer: URL\n    npmAuthToken: SECRET\nenableScripts: false",
            "enableScripts: false",
        ),
        (
            ".pip/pip.conf",
            "[global]\nextra_index_url =\n  /opt/wheels\n  URL\nproxy = SECRET",
            "/opt/wheels\n  https",
        ),
        (
            ".config/uv/uv.toml",
            "[[index]]\nurl = 'URL'\ndefault = true\npublish-url = 'SECRET'",
            "default = true",
        ),
        (
            ".cargo/config.toml",
            "[registries.a]\nindex = 'sparse+URL'\ntoken = 'SECRET'\n[profile.dev]\ndebug = 0\n[env]\nA = 'SECRET'",
            "debug = 0",
        ),
        (".config/go/env", "GOPROXY=URL,direct\nGOAUTH=SECRET", "/a/,direct"),
        (
            ".m2/settings.xml",
            "<settings><servers><server><password>SECRET</password></server></servers>\n<mirrors><mirror><id>a&amp;b</id><url>URL</url></mirror></mirrors></settings>",
            "<id>a&amp;b</id>",
        ),
    ] {
        let text = text.replace("URL", url);
        for text in [format!("\u{feff}\r\n{}\r\n", text.replace('\n', "\r\n")), text] {
            let (seen, hosts) = carried(&[(file, &text)], "");
            assert!(seen.contains(kept) && seen.contains("https://r.example.com/a/"), "{seen}");
            assert!(!seen.contains("SECRET"), "{seen}");
            assert_eq!(hosts, ["r.example.com:443"], "{file}");
        }
    }
    let gradle = "org.gradle.parallel=true\nrepoPassword=SECRET\norg.gradle.console=$(SECRET)";
    let (seen, _) = carried(&[(".gradle/gradle.properties", gradle)], "");
    assert_eq!(seen, "GRADLE_OPTS=-Dorg.gradle.parallel=true \n");
}

#[test]
fn variables_are_carried_by_the_same_lists() {
    let (seen, hosts) = carried(
        &[],
        "COREPACK_NPM_REGISTRY=https://a.example.com COREPACK_NPM_TOKEN=SECRET PIP_TIMEOUT=9 \
         UV_INDEX=own=http://me:SE,CRET@b.example.com:81 UV_INDEX_OWN_PASSWORD=SECRET goproxy=SECRET \
         PIP_FIND_LINKS=xhttps://me:`SECRET@e.example.com UV_FIND_LINKS=https://me:SECRET?@f.example.com \
         PIP_INDEX_URL=https://c.example.com/?key=SECRET GOPROXY=https://me:1/SECRET@d.example.com",
    );
    let expected = "COREPACK_NPM_REGISTRY=https://a.example.com\nPIP_TIMEOUT=9\n\
                    UV_INDEX=own=http://b.example.com:81\n";
    assert_eq!(seen, expected);
    assert_eq!(hosts, ["a.example.com:443", "b.example.com:81"]);
}

#[test]
fn a_registry_whose_login_cannot_be_taken_out_stays_outside() {
    for proxy in [
        "https://a.example.com/https://me:SECRET@b.example.com",
        "https://me:pw@a.example.com;https://me:SE,CRET@b.example.com",
        "https://a.example.com/,me:SECRET@b.example.com",
        "https://me:SE,C/RET@a.example.com",
        "SECRET@a.example.com",
        "a.example.com?key=SECRET",
    ] {
        assert_eq!(carried(&[], &format!("GOPROXY={proxy}")), Default::default(), "{proxy}");
    }
    for place in [
        "https://a.example.com/https://b.example.com",
        "https://a.example.com/feed@Release/simple",
        "/home/me@example.com/wheels",
    ] {
        let with_login = place.replacen("://", "://me:SECRET@", 1);
        let (seen, _) = carried(&[], &format!("PIP_FIND_LINKS={with_login}"));
        assert_eq!(seen, format!("PIP_FIND_LINKS={place}\n"));
    }
}

#[test]
fn a_workspace_names_no_registry() {
    let files = [("app/.npmrc", "registry=https://a.example.com")];
    let script = "npm_execpath=/bin/yarn npm_config_registry=https://a.example.com";
    for variables in ["", "NPM_CONFIG_USERCONFIG=~/app/.npmrc", script] {
        assert_eq!(carried(&files, variables), Default::default());
    }
    let (home, machine) = machine(&files, "");
    std::os::unix::fs::symlink("app/.npmrc", home.path().join(".npmrc")).unwrap();
    assert_eq!(ToolSettings::read(&machine, "/run").files, []);
}

#[test]
fn a_link_local_address_or_a_wildcard_is_no_registry() {
    let (_home, machine) = machine(&[], "GOPROXY=http://169.254.0.1 PIP_INDEX_URL=https://*");
    let hosts = ToolSettings::read(&machine, "/run").hosts();
    assert!(hosts.iter().all(|it| it.address().is_none() && it.domain().is_some()), "{hosts:?}");
}

#[test]
fn a_broken_file_is_named_without_its_content() {
    let (_home, machine) = machine(&[(".cargo/config.toml", "token = SECRET")], "");
    let problems = ToolSettings::read(&machine, "/run").problems.concat();
    assert!(problems.ends_with(".cargo/config.toml: its syntax is not valid"), "{problems}");
}

#[test]
fn each_kind_of_login_is_found_and_kept_apart() {
    let pip = "PIP_INDEX_URL=https://r.example.com/simple";
    for (file, text, variables, expected) in [
        (".npmrc", "//r.example.com/a/:_authToken=${T}", "T=SECRET", "Prefixed(\"Bearer \")"),
        (".npmrc", "//r.example.com/:_auth=bWU6U0VDUkVU", "", "Basic(\"me\")"),
        (
            ".npmrc",
            "//r.example.com/:username=me\n//r.example.com/:_password=U0VDUkVU",
            "",
            "Basic(\"me\")",
        ),
        (
            ".netrc",
            "# this machine is mine\nmachine r.example.com login me password SECRET\ndefault login a password b",
            pip,
            "Basic(\"me\")",
        ),
        (".netrc", "", "PIP_INDEX_URL=https://m%40e:SECRET@r.example.com", "Basic(\"m@e\")"),
        (
            ".config/uv/uv.toml",
            "[[index]]\nname = 'a-b'\nurl = 'https://r.example.com'",
            "UV_INDEX_A_B_PASSWORD=SECRET",
            "Basic(\"\")",
        ),
        (
            ".cargo/credentials.toml",
            "registries.a-b.token = 'SECRET'",
            "CARGO_REGISTRIES_A_B_INDEX=sparse+https://r.example.com/",
            "Prefixed(\"\")",
        ),
    ] {
        let settings = ToolSettings::read(&machine(&[(file, text)], variables).1, "/run");
        let [login] = &settings.logins[..] else { panic!("{text}: {:?}", settings.logins) };
        assert_eq!((format!("{:?}", login.scheme).as_str(), &*login.value), (expected, "SECRET"));
        assert_eq!(login.address.host.to_string(), "r.example.com:443");
        let (seen, _) = carried(&[(file, text)], variables);
        assert!(!format!("{seen}{settings:?}{:?}", login.entry()).contains("SECRET"), "{text}");
    }
}
