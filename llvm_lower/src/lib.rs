//! Lowers lifted EVM bytecode to RISC-V through LLVM.
