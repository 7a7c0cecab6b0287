//! Two orchestrations correlate on a token that appears in neither body.
//!
//! `cargo run --release --example conversations`

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use sortyard::app::{App, MessageType, SendPort};
use sortyard::context::{Base, Property, Type};
use sortyard::engine::Event;
use sortyard::orchestration::{
    BoxError, Definition, Next, Orchestration, Receive, Registry, Step, Timestamp,
};
use sortyard::{Engine, Message, Outcome};

const CONVERSATIONS: usize = 10_000;

/// Takes an order, asks for a price, and sends a receipt when its own quote comes back.
struct Buyer;

impl Orchestration for Buyer {
    /// The order's number, which neither the question nor the quote has to carry.
    type State = String;

    fn definition(&self) -> Definition {
        Definition::new("buyer")
            .correlation("talk", ["Token"])
            .receive(Receive::new("order", "BTS.MessageType == 'Order'").activating())
            .receive(Receive::new("quote", "BTS.MessageType == 'Quote'").following("talk"))
    }

    fn on_message(
        &self,
        order: &mut String,
        message: &Message,
        step: &mut Step,
    ) -> Result<Next, BoxError> {
        let field = |name| message.context().field(name).ok_or("a field is missing");
        if step.receive() == Some("order") {
            *order = field("Number")?.into();
            let ask = step
                .router()
                .new_message("<Ask><Units/></Ask>")
                .set_field("Units", field("Units")?);
            let ask = ask.write("Token", &step.instance().to_string()).build()?;
            step.send(&ask).initialising("talk");
            return Ok(Next::wait(["quote"]).within(Duration::from_secs(60)));
        }
        let receipt = step
            .router()
            .new_message("<Receipt><Number/><Price/></Receipt>");
        step.send(
            &receipt
                .set_field("Number", order)
                .set_field("Price", field("Price")?)
                .build()?,
        );
        Ok(Next::finish())
    }
}

/// Answers each question with a quote.
struct Seller {
    follows: bool,
}

impl Orchestration for Seller {
    type State = ();

    fn definition(&self) -> Definition {
        let ask = Receive::new("ask", "BTS.MessageType == 'Ask'");
        Definition::new("seller")
            .correlation("talk", ["Token"])
            .receive(ask.activating().initialising("talk"))
    }

    fn on_message(&self, _: &mut (), _: &Message, step: &mut Step) -> Result<Next, BoxError> {
        // It takes a while over each answer, so that the conversations overlap.
        step.hold();
        Ok(Next::sleep(Duration::from_millis(u64::from(
            step.instance().as_bytes()[0],
        ))))
    }

    fn on_timeout(&self, _: &mut (), step: &mut Step) -> Result<Next, BoxError> {
        for ask in step.release()? {
            let units: usize = ask.context().field("Units").ok_or("no units")?.parse()?;
            let quote = step
                .router()
                .new_message(format!("<Quote><Price>{}</Price></Quote>", 3 * units));
            // The copied token arrives written. Following the set is what promotes it.
            let quote = quote.copy_context_from(&ask).build()?;
            let sending = step.send(&quote);
            if self.follows {
                sending.following("talk");
            }
        }
        Ok(Next::finish())
    }
}

fn engine(seller: Seller) -> Result<Engine, BoxError> {
    let app = App::new()
        .property(Property::new("Token", Type::String).base(Base::Context))
        .message(
            MessageType::new("Order")
                .distinguish("Number")
                .distinguish("Units"),
        )
        .message(MessageType::new("Ask").distinguish("Units"))
        .message(MessageType::new("Quote").distinguish("Price"))
        .message(
            MessageType::new("Receipt")
                .distinguish("Number")
                .distinguish("Price"),
        )
        .send(SendPort::new("receipts").filter("BTS.MessageType == 'Receipt'"));
    Ok(Engine::new(app, &Registry::new().with(Buyer).with(seller))?)
}

/// Sends the orders numbered `numbers`, one each millisecond, and lets all the sellers answer.
fn trade(engine: &Engine, numbers: impl Iterator<Item = usize>, mut handle: impl FnMut(Event)) {
    let (mut worker, mut now) = (engine.worker(), Timestamp::UNIX_EPOCH);
    for number in numbers {
        let order = format!("<Order><Number>{number}</Number><Units>{number}</Units></Order>");
        worker
            .route(order.as_bytes(), now, &mut handle)
            .expect("the order is well-formed");
        now += Duration::from_millis(1);
        worker.expire(now, &mut handle);
    }
    worker.expire(now + Duration::from_secs(1), &mut handle);
}

/// Holds the conversations. It is public so that a test can run it.
pub fn main() -> Result<(), BoxError> {
    let market = engine(Seller { follows: true })?;
    let receipts = Mutex::new(Vec::new());
    let collect = |event: Event| match event {
        Event::Outcome(Outcome::Routed(message)) if message.subscribers().eq(["receipts"]) => {
            let field = |name| {
                message
                    .context()
                    .field(name)
                    .unwrap()
                    .parse::<usize>()
                    .unwrap()
            };
            receipts
                .lock()
                .unwrap()
                .push((field("Number"), field("Price")));
        }
        Event::Outcome(Outcome::Routed(_)) => {}
        other => panic!("a conversation went astray: {other:?}"),
    };
    thread::scope(|scope| {
        for first in 0..2 {
            let (market, numbers) = (&market, (first..CONVERSATIONS).step_by(2));
            scope.spawn(move || trade(market, numbers, collect));
        }
    });
    let mut receipts = receipts.into_inner()?;
    receipts.sort_unstable();
    assert!(
        receipts
            .into_iter()
            .eq((0..CONVERSATIONS).map(|number| (number, 3 * number)))
    );
    assert!(market.instances().is_empty());
    println!("each of {CONVERSATIONS} buyers got its own quote, once\n");

    let mut reasons = Vec::new();
    trade(&engine(Seller { follows: false })?, 0..1, |event| {
        if let Event::Outcome(Outcome::Unrouted(quote)) = event {
            reasons.push(quote.explain().to_string());
        }
    });
    println!(
        "without the following set, the quote is unrouted:\n\n{}",
        reasons[0]
    );
    assert!(reasons[0].contains("Token is written but not promoted"));
    Ok(())
}
