//! The awk reader. The input is a program.

#![no_main]

use shellvet_fuzz::{confine, read_script};

libfuzzer_sys::fuzz_target!(init: confine(), |data: &[u8]| {
    read_script("awk --", &String::from_utf8_lossy(data), r#"BEGIN { system("make") }"#);
});
