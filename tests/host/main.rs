//! The host, through the library and the command. Every server here is the test's own, on loopback.

#![cfg(all(feature = "host", feature = "cli", unix))]

/// Makes a test of each function, for each kind of store.
macro_rules! on_each_store {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(
                #[test]
                fn $test() {
                    super::$test(crate::support::Site::sqlite());
                }
            )*
        }
    };
}

mod command;
mod crash;
mod delivery;
mod files;
mod http_in;
mod http_out;
mod operating;
mod orchestrations;
mod process;
mod store;
mod strain;
mod support;
mod web;
