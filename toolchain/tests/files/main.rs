//! The files that the command reads and writes.

mod fetch;
mod inputs;
mod lock;
mod mock_node;
mod reports;
mod sandbox;
