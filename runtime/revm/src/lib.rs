//! Runs revm transactions on compiled EVM contracts.
