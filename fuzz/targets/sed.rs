//! The sed reader. The input is a script.

#![no_main]

use shellvet_fuzz::{confine, read_script};

libfuzzer_sys::fuzz_target!(init: confine(), |data: &[u8]| {
    read_script("sed -e", &String::from_utf8_lossy(data), "w out");
});
