//! Any bytes are refused as an instance record, or give one that can be shown and stepped.

#![no_main]

use std::io;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use sortyard::app::{App, Convoy, MessageType};
use sortyard::orchestration::{
    Change, CorrelationKey, Instance, Orchestrations, Registry, Store, Timestamp,
};
use sortyard::{Message, Router};

static APP: LazyLock<(Orchestrations, Message<'static>)> = LazyLock::new(|| {
    let app = App::new()
        .message(MessageType::new("I").promote("Key", "@k"))
        .message(MessageType::new("B").body("."))
        .convoy(Convoy::new("o", ["Key"], "B").start("true").count(3));
    let router = Router::new(app).unwrap();
    let message = router.new_message("<I k='a'/>").build().unwrap();
    (Orchestrations::new(&router, &Registry::new()), message)
});

struct Only<'a>(&'a Instance);

impl Store for Only<'_> {
    fn find(&mut self, _: CorrelationKey) -> io::Result<Option<Instance>> {
        Ok(Some(self.0.clone()))
    }

    fn held(&mut self, _: &Instance) -> io::Result<Vec<Message<'static>>> {
        Ok(vec![APP.1.clone()])
    }
}

fuzz_target!(|bytes: &[u8]| {
    let Ok(instance) = Instance::from_bytes(bytes) else {
        return;
    };
    assert!(instance.as_bytes() == bytes && !format!("{instance:?}").is_empty());
    let ((orchestrations, message), store) = (&*APP, &mut Only(&instance));
    for effects in [
        orchestrations
            .deliver("o", message, Timestamp::UNIX_EPOCH, store)
            .unwrap(),
        orchestrations
            .time_out(&instance, Timestamp::MAX, store)
            .unwrap(),
        orchestrations.terminate(&instance),
    ] {
        if let Change::Start(next) | Change::Update(next) = effects.change {
            assert_eq!(Instance::from_bytes(next.as_bytes()).unwrap(), next);
        }
    }
});
