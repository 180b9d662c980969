//! Links a guest with lld.

use std::{env, ffi::OsString, io::ErrorKind, path::PathBuf, process::Command};

use crate::{Error, emulator::Image, files, write_atomically};

const SCRIPT: &str = include_str!("../embedded/toolchain/guest/link.ld");

/// Links `objects`, and `table` if there is one. The script places objects by the endings of their names:
/// `.contract.o` and `.support.o`.
pub(crate) fn link(objects: &[PathBuf], table: Option<&[u8]>) -> Result<Image, Error> {
    let scratch = files::scratch_directory()?;
    let write = |name: &str, contents: &[u8]| write_atomically(&scratch.path().join(name), contents);
    write("link.ld", SCRIPT.as_bytes())?;
    // A response file, because thousands of paths overflow a command line.
    let quote = |path: &PathBuf| {
        format!("\"{}\"\n", path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\""))
    };
    let mut inputs: String = objects.iter().map(quote).collect();
    if let Some(table) = table {
        write("table.o", table)?;
        inputs.push_str("table.o\n");
    }
    write("inputs", inputs.as_bytes())?;

    let arguments =
        ["-T", "link.ld", "--gc-sections", "--undefined=REVM_HANDLERS", "@inputs", "-o", "guest.elf"];
    for linker in linkers() {
        let result = match Command::new(&linker).current_dir(scratch.path()).args(arguments).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            result => result.map_err(Error::at(linker.as_ref()))?,
        };
        if !result.status.success() {
            return Err(Error::Tool {
                tool: "lld",
                output: String::from_utf8_lossy(&result.stderr).into_owned(),
            });
        }
        return Image::parse(files::read(&scratch.path().join("guest.elf"))?);
    }
    Err(Error::Setup(
        "linking needs lld: install it (on Debian, lld-22), or set EVM2LLVM_LLD to its path".to_owned(),
    ))
}

/// The names to try, best first.
fn linkers() -> Vec<OsString> {
    if let Some(chosen) = env::var_os("EVM2LLVM_LLD") {
        return vec![chosen];
    }
    let beside_llvm = option_env!("LLVM_SYS_221_PREFIX").map(|prefix| format!("{prefix}/bin/ld.lld"));
    beside_llvm.into_iter().map(OsString::from).chain(["ld.lld-22".into(), "ld.lld".into()]).collect()
}

#[cfg(test)]
mod tests {
    use evm2llvm_lower::dispatch_table;

    use super::*;
    use crate::{Options, Toolchain, guest::Flavour};

    #[test]
    fn a_program_for_another_abi_fails_to_link() {
        let (toolchain, options) = (Toolchain::new().unwrap(), Options::default());
        let guest = toolchain.guest_library(Flavour::Evm2llvm, options.target).unwrap();
        let files = [guest, toolchain.support_object(&options).unwrap()];
        let mut table = dispatch_table(&[], &options).unwrap();
        assert!(link(&files, Some(&table)).is_ok());

        let name = "evm2llvm_program_abi";
        let start = table.windows(name.len()).position(|bytes| bytes == name.as_bytes()).unwrap();
        table[start + name.len()] = b'0';
        let error = link(&files, Some(&table)).err().unwrap().to_string();
        assert!(error.contains(&format!("undefined symbol: {name}")), "{error}");
    }
}
