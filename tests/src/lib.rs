//! What the end-to-end tests, the fuzzer and the micro-benchmarks share.

pub mod assembler;
pub mod fuzz;
pub mod random;
pub mod switches;
pub mod world;
