//! Keeps `runtime/include/evm2llvm.h` current. Set `UPDATE_HEADER` to rewrite it.

use std::{env, fs};

const HEADER: &str = "../include/evm2llvm.h";

fn generate() -> String {
    let runtime = ["../src/abi.rs", "../src/frame.rs", "../src/execute.rs", "../src/program.rs"];
    let ours = ["src/run.rs", "src/frame.rs", "src/system.rs", "src/hooks.rs"];
    let builder = cbindgen::Builder::new().with_config(cbindgen::Config::from_file("cbindgen.toml").unwrap());
    let mut header = Vec::new();
    runtime
        .iter()
        .chain(&ours)
        .fold(builder, cbindgen::Builder::with_src)
        .generate()
        .unwrap()
        .write(&mut header);
    String::from_utf8(header).unwrap()
}

#[test]
fn the_header_is_current() {
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(HEADER, generate()).unwrap();
    }
    assert!(fs::read_to_string(HEADER).unwrap() == generate(), "run this test with UPDATE_HEADER=1");
}

#[test]
fn every_hook_is_declared() {
    let (abi, header) = (fs::read_to_string("../src/abi.rs").unwrap(), generate());
    let hooks: Vec<_> = abi.split('"').filter(|text| text.starts_with("evm2llvm_hook_")).collect();
    assert_eq!(hooks.len(), header.matches("evm2llvm_hook_").count());
    for hook in hooks {
        assert!(header.contains(&format!("{hook}(")), "{hook}");
    }
}
