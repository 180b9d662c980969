//! The command, as a user meets it.

mod compile;
mod fetch;
mod inputs;
mod lock;
mod mock_node;
mod profiles;
mod reports;
mod sandbox;
