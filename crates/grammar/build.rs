//! Compiles the parser that `./x grammar` generated.

fn main() {
    println!("cargo::rerun-if-changed=generated");
    // Wasm has no C library, so tree-sitter brings the headers.
    let headers = std::env::var_os("DEP_TREE_SITTER_LANGUAGE_WASM_HEADERS");
    cc::Build::new().std("c11").includes(headers).file("generated/parser.c").compile("outline");
}
