//! Steps as pure functions, against a store that keeps nothing but bytes.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sortyard::orchestration::{
    BoxError, Change, CorrelationKey, Definition, Effects, Fate, Instance, Next, Orchestration,
    Orchestrations, Registry, Release, Step, Store,
};
use sortyard::{App, Message, Router};
use uuid::Uuid;

use crate::support::{PAIR, app, assert_has, at, body, convoy, keyed, xml};

#[derive(Default)]
struct Shelf {
    keys: HashMap<[u8; 16], Uuid>,
    records: HashMap<Uuid, Vec<u8>>,
    held: HashMap<Uuid, Vec<Message<'static>>>,
    is_down: bool,
}

impl Store for Shelf {
    fn find(&mut self, key: CorrelationKey) -> io::Result<Option<Instance>> {
        let id = self.keys.get(&key.to_bytes());
        id.map(|id| Instance::from_bytes(&self.records[id]))
            .transpose()
    }

    fn held(&mut self, instance: &Instance) -> io::Result<Vec<Message<'static>>> {
        match self.is_down {
            true => Err(io::ErrorKind::WouldBlock.into()),
            false => Ok(self.held[&instance.id()].clone()),
        }
    }
}

impl Shelf {
    fn commit(&mut self, effects: &Effects, message: &Message) {
        let id = effects.instance.unwrap();
        if let Change::Start(instance) | Change::Update(instance) = &effects.change {
            self.records.insert(id, instance.as_bytes().into());
        }
        self.keys
            .extend(effects.claimed.iter().map(|key| (key.to_bytes(), id)));
        if effects.fate == Fate::Held {
            self.held.entry(id).or_default().push(message.to_static());
        }
    }

    fn only(&self) -> Instance {
        Instance::from_bytes(self.records.values().next().unwrap()).unwrap()
    }
}

/// One version of an app.
struct Version(Router, Orchestrations);

impl Version {
    fn new(app: App, registry: &Registry) -> Version {
        let router = Router::new(registry.declare(app)).unwrap();
        let orchestrations = Orchestrations::new(&router, registry);
        Version(router, orchestrations)
    }

    /// The same input always gives the same message id.
    fn message(&self, xml: &str) -> Message<'static> {
        let mut worker = self.0.worker();
        let receive = worker
            .receive()
            .interchange(Uuid::from_u128(xml.len() as u128));
        let outcome = receive.route(xml.as_bytes()).unwrap().next().unwrap();
        Message::to_static(outcome.message())
    }

    fn step(&self, name: &str, xml: &str, shelf: &mut Shelf) -> Effects {
        let message = self.message(xml);
        let effects = self.1.deliver(name, &message, at(1000), shelf).unwrap();
        shelf.commit(&effects, &message);
        effects
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Sum {
    steps: u32,
}

#[derive(Default, Serialize, Deserialize)]
struct Wider {
    #[serde(default)]
    note: String,
    steps: u32,
}

/// Counts its steps in some field of its state, and sends the count.
struct Counting<S>(fn(&mut S) -> &mut u32);

impl<S: Default + Serialize + serde::de::DeserializeOwned + 'static> Orchestration for Counting<S> {
    type State = S;

    fn definition(&self) -> Definition {
        keyed("o")
    }

    fn on_message(&self, state: &mut S, _: &Message, step: &mut Step) -> Result<Next, BoxError> {
        let steps = self.0(state);
        *steps += 1;
        step.send(&xml(step, format!("<Out n='{steps}'/>")));
        step.send(&xml(step, "<Out/>"));
        step.hold();
        Ok(Next::wait(["Item", "Close"]).within(Duration::from_secs(60)))
    }
}

fn counting() -> Version {
    Version::new(
        app(""),
        &Registry::new().with(Counting(|it: &mut Sum| &mut it.steps)),
    )
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Stores outlive releases. If this fails, give the record a new version and keep reading this one.
#[test]
fn the_stored_forms_do_not_change() {
    let mut shelf = Shelf::default();
    let effects = counting().step("o", "<Open k='é'/>", &mut shelf);
    let record = [
        "01 00",                                  // version, waiting
        "2852f47f58088340a3a66d73b8cc7773",       // id
        "2360ed051fc64da48385df649fccf653",       // last cause
        "00512e3f00000000",                       // 1,060 seconds
        "01000000 00000000",                      // held, hops
        "01 6f",                                  // o
        "0b 04 4974656d 05 436c6f7365",           // Item, Close
        "0e 03 6b6579 01 08 04 234b6579 02 c3a9", // key, with a key, #Key, é
        "81 a5 7374657073 01",                    // {"steps": 1}
    ];
    assert_eq!(
        hex(shelf.only().as_bytes()),
        record.concat().replace(' ', "")
    );
    assert_eq!(
        effects.claimed[0].to_string(),
        "327fd31553e9a2186b51132825a1f813"
    );
    assert_eq!(
        effects.sent[0].id().to_string(),
        "8f79cdaf-2ff8-829e-a34b-a1ee9ec981c4"
    );
}

#[test]
fn a_damaged_or_newer_record_is_refused() {
    let mut shelf = Shelf::default();
    let _ = counting().step("o", "<Open k='é'/>", &mut shelf);
    let mut bytes = shelf.only().as_bytes().to_vec();
    let state = b"\x81\xa5steps\x01".len();
    for cut in 0..bytes.len() - state {
        assert_has(Instance::from_bytes(&bytes[..cut]).unwrap_err(), "damaged");
    }
    bytes[0] = 2;
    assert_has(Instance::from_bytes(&bytes).unwrap_err(), "has version 2");
}

#[test]
fn a_replay_gives_the_same_effects() {
    let run = || {
        let (version, mut shelf) = (counting(), Shelf::default());
        let steps =
            ["<Open k='a'/>", "<Item k='a' />"].map(|xml| version.step("o", xml, &mut shelf));
        let sent: Vec<_> = steps
            .iter()
            .flat_map(|it| &it.sent)
            .map(Message::id)
            .collect();
        (sent, shelf.only())
    };
    let (mut sent, instance) = run();
    assert_eq!((sent.clone(), instance), run());
    sent.sort();
    sent.dedup();
    assert_eq!(sent.len(), 4);
}

#[test]
fn an_instance_outlives_its_app_and_the_shape_of_its_state() {
    let (old, mut shelf) = (counting(), Shelf::default());
    let _ = old.step("o", "<Open k='a'/>", &mut shelf);

    let mut renumbered = app("");
    renumbered.properties.reverse();
    renumbered.properties.pop();
    let new = Version::new(
        renumbered,
        &Registry::new().with(Counting(|it: &mut Wider| &mut it.steps)),
    );
    assert_ne!(old.0.schema().find("N").ok(), new.0.schema().find("N").ok());
    assert!(
        new.1
            .keys("o", &old.message("<Item k='a'/>"))
            .into_iter()
            .eq(shelf.only().keys())
    );
    assert_eq!(
        body(&new.step("o", "<Item k='a'/>", &mut shelf).sent[0]),
        "<Out n='2'/>"
    );

    let unfit = Version::new(
        app(""),
        &Registry::new().with(Counting(|it: &mut [u32; 1]| &mut it[0])),
    );
    let Fate::Suspended(error) = unfit.step("o", "<Item k='a'/>", &mut shelf).fate else {
        panic!("the state was read as another type");
    };
    assert_has(error, "its stored state does not fit its type");
}

#[test]
fn an_instance_whose_orchestration_is_gone_is_kept() {
    let mut shelf = Shelf::default();
    let _ = counting().step("o", "<Open k='a'/>", &mut shelf);
    let (bare, instance) = (Version::new(app(""), &Registry::new()), shelf.only());
    let effects = bare.1.time_out(&instance, at(9999), &mut shelf).unwrap();
    assert!(matches!(effects.change, Change::Update(kept) if kept.deadline().is_none()));

    let ended = bare.1.terminate(&instance);
    assert!(ended.freed.into_iter().eq(instance.keys()));
    assert!(matches!(ended.release, Some(Release::Suspended(_))));
}

#[test]
fn a_time_out_needs_to_be_due_and_by_default_is_an_error() {
    let (version, mut shelf) = (counting(), Shelf::default());
    let _ = version.step("o", "<Open k='a'/>", &mut shelf);
    let mut fate = |now| {
        version
            .1
            .time_out(&shelf.only(), at(now), &mut shelf)
            .unwrap()
            .fate
    };
    assert!(matches!(fate(1059), Fate::Declined(_)));
    assert!(matches!(fate(1060), Fate::Suspended(error) if error.message().contains("on_timeout")));
}

#[test]
fn a_convoy_s_record_stays_small_and_its_messages_are_read_once() {
    let keys = convoy("c", &PAIR.replace("count = 2", "count = 100"));
    let version = Version::new(app(&keys), &Registry::new());
    let mut shelf = Shelf {
        is_down: true,
        ..Shelf::default()
    };
    let _ = version.step("c", "<Open k='a'/>", &mut shelf);
    let size = shelf.only().as_bytes().len();
    for _ in 0..98 {
        assert_eq!(
            version.step("c", "<Item k='a'/>", &mut shelf).fate,
            Fate::Held
        );
    }
    assert_eq!(shelf.only().as_bytes().len(), size);

    let last = version.message("<Item k='a'/>");
    let error = version
        .1
        .deliver("c", &last, at(0), &mut shelf)
        .unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::WouldBlock);
    shelf.is_down = false;
    let effects = version.1.deliver("c", &last, at(0), &mut shelf).unwrap();
    assert_eq!(
        (effects.fate, effects.change, effects.release),
        (Fate::Consumed, Change::End, Some(Release::Consumed))
    );
    assert_eq!(body(&effects.sent[0]).matches("<Item ").count(), 99);
}

#[test]
fn a_key_longer_than_one_length_byte_is_stored_whole() {
    let (version, mut shelf, key) = (counting(), Shelf::default(), "é".repeat(256));
    let _ = version.step("o", &format!("<Open k='{key}'/>"), &mut shelf);
    assert_has(shelf.only(), &key);
    assert_eq!(
        version
            .step("o", &format!("<Item k='{key}'/>"), &mut shelf)
            .fate,
        Fate::Held
    );
}
