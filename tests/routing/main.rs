//! Routing through the library: every input goes through every interface.

mod app_file;
mod batches;
mod changes;
mod memory;
mod pool;
mod ports;
mod support;
mod twin;
mod values;
