//! Copies the modules whose private functions a target calls. `include!` takes no module comment.

use std::path::Path;
use std::{env, fs};

fn main() {
    for module in ["sandbox/src/git/verified.rs", "sandbox/src/inside/names.rs"] {
        let source = Path::new("../crates").join(module);
        println!("cargo::rerun-if-changed={}", source.display());
        let copy = Path::new(&env::var("OUT_DIR").unwrap()).join(source.file_name().unwrap());
        fs::write(copy, fs::read_to_string(source).unwrap().replace("//!", "//")).unwrap();
    }
}
