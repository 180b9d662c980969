//! Lifts EVM bytecode to SSA form and analyses it.
