//! Links an archive from `evm2llvm --emit lib` into a guest, from its `build.rs`. This needs no LLVM.
//!
//! ```no_run
//! evm2llvm_build::link("contracts.a", Some(evm2llvm_build::Zkvm::Sp1));
//! ```

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// A zkVM that limits the size of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zkvm {
    /// 2^22 instructions.
    Sp1,
    /// 2^22 rows. An instruction takes one or more, so a guest just under this may still be refused.
    Zisk,
    /// 4 MiB of code and constants.
    Airbender,
}

impl Zkvm {
    /// A linker script, since only the linker knows the size of the whole guest.
    fn size_check(self) -> String {
        let (size, mebibytes) = match self {
            Self::Sp1 | Self::Zisk => ("SIZEOF(.text)", 16),
            Self::Airbender => ("SIZEOF(.text) + SIZEOF(.rodata)", 4),
        };
        format!(
            "ASSERT({size} <= {mebibytes}M, \"the guest is over {self:?}'s program limit of {mebibytes} MiB: \
             give evm2llvm a smaller --size-budget\");\n"
        )
    }
}

/// Links `archive`, whose path is relative to the package, if the target is RISC-V. On other targets
/// stock revm runs, and the archive need not exist.
///
/// With a `zkvm`, linking this package's binaries fails if they are over its program limit.
pub fn link(archive: impl AsRef<Path>, zkvm: Option<Zkvm>) {
    let archive = archive.as_ref();
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture.starts_with("riscv"))
        && let Err(error) = instruct_cargo(archive, zkvm)
    {
        println!("cargo::error={}: {error}; make it with `evm2llvm --emit lib`", archive.display());
    }
}

fn instruct_cargo(archive: &Path, zkvm: Option<Zkvm>) -> io::Result<()> {
    println!("cargo::rerun-if-changed={}", archive.display());
    let contents = fs::read(archive)?;
    if !contents.starts_with(b"!<arch>\n") {
        return Err(io::Error::other("not an archive"));
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it for a build script"));
    fs::write(out.join("libevm2llvm_program.a"), contents)?;
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-link-lib=static:-bundle=evm2llvm_program");
    if let Some(zkvm) = zkvm {
        let script = out.join("program_limit.ld");
        fs::write(&script, zkvm.size_check())?;
        println!("cargo::rustc-link-arg={}", script.display());
    }
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_program_over_the_limit_is_told_so() {
        let directory = tempfile::tempdir().unwrap();
        let program =
            "static TABLE: [u8; 5 << 20] = [1; 5 << 20]; fn main() { std::hint::black_box(&TABLE); }";
        fs::write(directory.path().join("guest.rs"), program).unwrap();
        let link = |zkvm: Zkvm| {
            fs::write(directory.path().join("limit.ld"), zkvm.size_check()).unwrap();
            let mut rustc = Command::new("rustc");
            rustc.current_dir(&directory).args(["guest.rs", "-Clink-arg=limit.ld"]).output().unwrap()
        };
        assert!(link(Zkvm::Sp1).status.success());
        let refusal = String::from_utf8(link(Zkvm::Airbender).stderr).unwrap();
        assert!(refusal.contains("over Airbender's program limit"), "{refusal}");
    }
}
