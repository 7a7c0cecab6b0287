//! Correlation, orchestrations, convoys and the engine.

#[cfg(feature = "cli")]
mod command;
#[path = "../../examples/conversations.rs"]
mod conversations;
mod convoys;
mod corpus;
mod failures;
mod loading;
mod memory;
mod sets;
mod simulation;
mod store;
mod support;
mod threads;
mod time;

#[test]
fn the_conversations_example_runs() {
    conversations::main().unwrap();
}
