//! Embeds the sources of the guest and of the crates that it uses, so that the installed command
//! builds guests without a checkout.
//!
//! `embedded` holds a link to each, at its place in the workspace, because `cargo package` follows links but
//! leaves out other packages. Cargo's own files have `.in` added, or it would take their directories for those.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use walkdir::WalkDir;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=embedded");
    let embedded = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("embedded");
    let mut table = String::from("&[\n");
    for entry in WalkDir::new(&embedded).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() {
            let name = path.strip_prefix(&embedded)?.to_string_lossy();
            writeln!(table, "({:?}, include_bytes!({path:?})),", name.trim_end_matches(".in"))?;
        }
    }
    table.push(']');
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("guest_sources.rs"), table)?)
}
