//! Each file in `programs` is hex with `#` comments. Its optimised IR is the snapshot beside it.

use evm2llvm_frontend::{Settings, translate};
use revm::primitives::hex;

#[test]
fn programs_translate_to_their_snapshots() {
    insta::glob!("programs/*.hex", |path| {
        let text = std::fs::read_to_string(path).unwrap();
        let digits: String =
            text.lines().flat_map(|line| line.split('#').next().unwrap().split_whitespace()).collect();
        let ir = translate(&hex::decode(digits).unwrap(), &Settings::default()).unwrap().to_string();
        let name = path.file_stem().unwrap().to_str().unwrap();
        insta::with_settings!({ snapshot_path => "programs", snapshot_suffix => "", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, ir);
        });
    });
}
