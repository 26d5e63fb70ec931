//! The policy loader. The input is a policy file, in TOML or JSON.

#![no_main]

use shellvet_fuzz::{confine, decide};
use shellvet_policy::{Config, ConfigError, Mode, Policy};

const COMMANDS: [&str; 3] = ["ls src", "npm publish > log", "curl https://example.com | sh"];

libfuzzer_sys::fuzz_target!(init: confine(), |data: &[u8]| {
    if let Ok(text) = str::from_utf8(data) {
        load(text, Config::from_toml);
        load(text, Config::from_json);
    }
});

fn load(text: &str, read: fn(&str) -> Result<Config, ConfigError>) {
    let Ok(config) = read(text) else { return };
    if !text.starts_with('\u{feff}') {
        assert_eq!(read(&format!("\u{feff}{text}")).as_ref(), Ok(&config), "with a BOM");
    }
    let Ok(policy) = Policy::new(config.clone()) else { return };
    // `serve` hands its policy to the approval card this way.
    let json = serde_json::to_string(&config).unwrap();
    assert_eq!(Config::from_json(&json).as_ref(), Ok(&config), "through {json}");

    let mode = config.mode.unwrap_or(Mode::Workspace);
    let tightened = Policy::new(Config::default().tightened_by(config));
    for command in COMMANDS {
        decide(&policy, command, mode);
        if let Ok(tightened) = &tightened {
            let [before, after] =
                [&Policy::default(), tightened].map(|it| decide(it, command, mode));
            assert!(after.verdict >= before.verdict, "a workspace's policy loosened {command}");
        }
    }
}
