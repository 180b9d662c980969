//! The ABI and helpers that compiled EVM contracts link against.
