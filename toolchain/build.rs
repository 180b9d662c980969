//! Embeds the sources of the guest and of the crates that it uses, so that the installed command
//! builds guests without a checkout.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use walkdir::WalkDir;

/// Relative to the workspace, whose manifest the runtime and protocol crates inherit from.
const SOURCES: [&str; 9] = [
    "Cargo.toml",
    "runtime",
    "toolchain/protocol",
    "toolchain/guest/.cargo",
    "toolchain/guest/Cargo.lock",
    "toolchain/guest/Cargo.toml",
    "toolchain/guest/riscv32.json",
    "toolchain/guest/riscv64.json",
    "toolchain/guest/src",
];

fn main() -> Result<(), Box<dyn Error>> {
    let workspace = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    let mut table = String::from("&[\n");
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
        for entry in WalkDir::new(workspace.join(source)).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                writeln!(table, "({:?}, include_bytes!({path:?})),", path.strip_prefix(&workspace)?)?;
            }
        }
    }
    table.push(']');
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("guest_sources.rs"), table)?)
}
