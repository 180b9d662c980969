//! An ahead-of-time compiler from EVM bytecode to RISC-V.
