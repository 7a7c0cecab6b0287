//! Routes one message from code. Run it with `cargo run --example embed`.

use sortyard::{Outcome, Router};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let router = Router::load("examples/orders")?;
    router.subscribe("bolts", "Sku == 'BOLT-7'")?;
    let xml = std::fs::read("examples/orders/in/order-1.xml")?;
    for outcome in router.worker().route(&xml)? {
        match outcome {
            Outcome::Routed(message) => message.subscribers().for_each(|name| println!("{name}")),
            Outcome::Unrouted(message) => eprintln!("{}", message.explain()),
            Outcome::Failed(error) => eprintln!("{error}"),
        }
    }
    Ok(())
}
