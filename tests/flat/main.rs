//! Flat files, in and out. Every input goes through every interface and at several chunk sizes.

mod assemble;
mod batches;
#[cfg(feature = "cli")]
mod command;
#[cfg(feature = "cli")]
mod corpus;
mod decisions;
mod delimited;
mod edges;
mod load;
mod memory;
mod positional;
mod random;
#[allow(dead_code, reason = "it is shared with the routing tests")]
#[path = "../routing/support.rs"]
mod routing;
mod schemas;
mod support;
