//! Embeds the sources of the guest and of the crates that it uses, so that the installed command
//! builds guests without a checkout.
//!
//! They are reached through the links in `embedded`, because `cargo package` follows links, but leaves out
//! other packages and any directory with a `Cargo.toml`.

use std::{
    env,
    error::Error,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

/// Each link, and its place in the workspace, whose manifest the runtime and protocol crates inherit from.
const SOURCES: [(&str, &str); 13] = [
    ("workspace.toml", "Cargo.toml"),
    ("runtime.toml", "runtime/Cargo.toml"),
    ("runtime", "runtime/src"),
    ("revm.toml", "runtime/revm/Cargo.toml"),
    ("revm", "runtime/revm/src"),
    ("protocol.toml", "toolchain/protocol/Cargo.toml"),
    ("protocol", "toolchain/protocol/src"),
    ("guest-config.toml", "toolchain/guest/.cargo/config.toml"),
    ("guest.lock", "toolchain/guest/Cargo.lock"),
    ("guest.toml", "toolchain/guest/Cargo.toml"),
    ("riscv32.json", "toolchain/guest/riscv32.json"),
    ("riscv64.json", "toolchain/guest/riscv64.json"),
    ("guest", "toolchain/guest/src"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let embedded = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("embedded");
    let mut table = String::from("&[\n");
    for (link, place) in SOURCES {
        println!("cargo::rerun-if-changed=embedded/{link}");
        let root = embedded.join(link);
        for entry in WalkDir::new(&root).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                let name: PathBuf = Path::new(place).iter().chain(path.strip_prefix(&root)?).collect();
                writeln!(table, "({name:?}, include_bytes!({path:?})),")?;
            }
        }
    }
    table.push(']');
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("guest_sources.rs"), table)?)
}
