//! The record of one running instance, which is a stored format.
//!
//! Version 1 has these fields, with numbers little-endian. A *run* is bytes behind their length.
//!
//! | field | form |
//! |---|---|
//! | version | a byte |
//! | standing | a byte: 0 waiting, 1 failed on a message, 2 failed in a time-out |
//! | id, last cause | 16 bytes each |
//! | deadline | `i64` microseconds since 1970, or `i64::MIN` for none |
//! | messages held, hops of the time-out | `u32` each |
//! | orchestration | run |
//! | receives waited on | run of runs |
//! | sets | run of: name (run), has a key (byte), values (run of property and text runs) |
//! | the user's state | the rest, as MessagePack with field names |

use std::fmt;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;
use uuid::Uuid;

use super::codec::{Reader, put};
use super::correlation::{CorrelationKey, SetValues, derive_id};

const VERSION: u8 = 1;
const NO_DEADLINE: i64 = i64::MIN;

/// All there is to a running instance between its steps, but for the messages that it holds.
///
/// It names properties, sets and receives, so it outlives the process and the version of the app.
/// It is cheap to clone, and displays as what it waits for.
#[derive(Clone, PartialEq, Eq)]
pub struct Instance(Arc<[u8]>);

impl Instance {
    /// Checks and takes what [`Instance::as_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> io::Result<Instance> {
        let fault = match bytes.first() {
            Some(&version) if version > VERSION => format!(
                "the instance record has version {version}, and this sortyard reads up to {VERSION}; upgrade it"
            ),
            _ if Record::read(bytes).is_some_and(|record| record.is_whole()) => {
                return Ok(Instance(bytes.into()));
            }
            _ => "the instance record is damaged".into(),
        };
        Err(io::Error::new(io::ErrorKind::InvalidData, fault))
    }

    /// Its stored form.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Its id, which follows from its orchestration and the id of its first message.
    pub fn id(&self) -> Uuid {
        self.record().id
    }

    /// The name of its orchestration.
    pub fn orchestration(&self) -> &str {
        str::from_utf8(self.record().orchestration).expect("the record was checked")
    }

    /// When it times out, if ever. A suspended instance does not.
    pub fn deadline(&self) -> Option<Timestamp> {
        let record = self.record();
        record
            .deadline
            .filter(|_| record.standing == Standing::Waiting)
    }

    /// How many messages it holds.
    pub fn held(&self) -> usize {
        self.record().held as usize
    }

    /// The keys that lead to it.
    pub fn keys(&self) -> impl Iterator<Item = CorrelationKey> {
        self.record().keys()
    }

    /// The id of the message that caused its latest step, or one that stands for the time-out.
    pub fn last_cause(&self) -> Uuid {
        self.record().last_cause
    }

    /// Whether its latest step failed. It then takes nothing until that step is tried again.
    pub fn is_suspended(&self) -> bool {
        self.record().standing != Standing::Waiting
    }

    /// Whether it is suspended on a time-out, and not on a message.
    pub fn failed_in_time_out(&self) -> bool {
        self.record().standing == Standing::FailedInTimeOut
    }

    #[inline(always)]
    pub(super) fn record(&self) -> Record<'_> {
        Record::read(&self.0).expect("the record was checked")
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let record = self.record();
        write!(f, "the instance of {}", self.orchestration())?;
        for (at, set) in record.sets().enumerate() {
            write!(
                f,
                " {} {}",
                if at == 0 { "with" } else { "and" },
                set.values
            )?;
        }
        if self.is_suspended() {
            return f.write_str(" is suspended");
        }
        if record.waits.0.is_empty() {
            return f.write_str(" waits for its time-out");
        }
        f.write_str(" waits")?;
        for (at, name) in record.waits.items(Reader::text).enumerate() {
            write!(f, " {} `{name}`", if at == 0 { "for" } else { "or" })?;
        }
        Ok(())
    }
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Instance({}: {self})", self.id())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Waiting = 0,
    FailedOnMessage = 1,
    FailedInTimeOut = 2,
}

/// An instance's fields, borrowed.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub standing: Standing,
    pub id: Uuid,
    pub last_cause: Uuid,
    pub deadline: Option<Timestamp>,
    pub held: u32,
    pub hops: u32,
    pub orchestration: &'a [u8],
    pub waits: Reader<'a>,
    pub sets: Reader<'a>,
    pub state: &'a [u8],
}

/// One initialised set of a [`Record`].
#[derive(Clone, Copy)]
pub(super) struct Set<'a> {
    pub name: &'a [u8],
    pub has_key: bool,
    pub values: SetValues<'a>,
}

impl<'a> Record<'a> {
    /// Inlining lets a caller that wants one field skip the work of the others.
    #[inline(always)]
    fn read(bytes: &'a [u8]) -> Option<Record<'a>> {
        let mut reader = Reader(bytes);
        Some(Record {
            standing: match reader.array()? {
                [VERSION, 0] => Standing::Waiting,
                [VERSION, 1] => Standing::FailedOnMessage,
                [VERSION, 2] => Standing::FailedInTimeOut,
                _ => return None,
            },
            id: Uuid::from_bytes(reader.array()?),
            last_cause: Uuid::from_bytes(reader.array()?),
            deadline: match i64::from_le_bytes(reader.array()?) {
                NO_DEADLINE => None,
                microseconds => Some(Timestamp::from_microsecond(microseconds).ok()?),
            },
            held: u32::from_le_bytes(reader.array()?),
            hops: u32::from_le_bytes(reader.array()?),
            orchestration: reader.bytes()?,
            waits: Reader(reader.bytes()?),
            sets: Reader(reader.bytes()?),
            state: reader.0,
        })
    }

    fn is_whole(&self) -> bool {
        let set = |reader: &mut Reader<'_>| Set::read(reader)?.values.is_whole().then_some(());
        str::from_utf8(self.orchestration).is_ok()
            && self.waits.is_all(|reader| reader.text().map(drop))
            && self.sets.is_all(set)
    }

    /// The instance with these fields, put together in `buffer`.
    pub fn write(&self, buffer: &mut Vec<u8>) -> Instance {
        let deadline = self.deadline.map_or(NO_DEADLINE, Timestamp::as_microsecond);
        buffer.clear();
        buffer.extend([VERSION, self.standing as u8]);
        buffer.extend_from_slice(self.id.as_bytes());
        buffer.extend_from_slice(self.last_cause.as_bytes());
        buffer.extend(deadline.to_le_bytes());
        buffer.extend(self.held.to_le_bytes());
        buffer.extend(self.hops.to_le_bytes());
        put(buffer, self.orchestration);
        put(buffer, self.waits.0);
        put(buffer, self.sets.0);
        buffer.extend_from_slice(self.state);
        Instance(buffer[..].into())
    }

    /// The same instance, suspended by a failure on the message `cause`, or else in its time-out.
    pub fn failed(self, cause: Option<Uuid>) -> Record<'a> {
        Record {
            standing: cause.map_or(Standing::FailedInTimeOut, |_| Standing::FailedOnMessage),
            last_cause: cause.unwrap_or(self.last_cause),
            ..self
        }
    }

    /// What stands for its next time-out as a cause. Each follows from the step before, so no two
    /// are alike.
    pub fn time_out_id(&self) -> Uuid {
        derive_id(&[self.last_cause.as_bytes()])
    }

    pub fn waits_on(&self, receive: &str) -> bool {
        let mut names = self.waits.items(Reader::bytes);
        names.any(|name| name == receive.as_bytes())
    }

    pub fn sets(self) -> impl Iterator<Item = Set<'a>> {
        self.sets.items(Set::read)
    }

    pub fn set(&self, name: &str) -> Option<SetValues<'a>> {
        let set = self.sets().find(|set| set.name == name.as_bytes())?;
        Some(set.values)
    }

    pub fn keys(self) -> impl Iterator<Item = CorrelationKey> {
        let keyed = self.sets().filter(|set| set.has_key);
        keyed.map(move |set| CorrelationKey::new(self.orchestration, set.name, set.values))
    }
}

impl<'a> Set<'a> {
    pub fn read(reader: &mut Reader<'a>) -> Option<Set<'a>> {
        Some(Set {
            name: reader.bytes()?,
            has_key: reader.array()? != [0],
            values: SetValues(reader.bytes()?),
        })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        put(out, self.name);
        out.push(self.has_key.into());
        put(out, self.values.0);
    }
}
