//! Hashes the compiler's sources, so that a cache never serves another compiler's objects.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    // A packaged crate has no siblings, but then its version fixes them.
    for root in
        ["src", "../frontend/src", "../runtime/src"].into_iter().filter(|root| Path::new(root).exists())
    {
        println!("cargo::rerun-if-changed={root}");
        for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                std::fs::read(entry.path())?.hash(&mut hasher);
            }
        }
    }
    println!("cargo::rustc-env=EVM2LLVM_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}
