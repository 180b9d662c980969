fn main() {
    println!("cargo::rerun-if-env-changed=EVM2LLVM_ARCHIVE");
    let archive = std::env::var_os("EVM2LLVM_ARCHIVE").unwrap_or("contracts.a".into());
    evm2llvm_build::link(archive, None);
}
