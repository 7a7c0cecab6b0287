//! Pages of notes in a temporary file. The file has no name, so it goes when it is closed, however
//! the process ends, and nothing but this code reads it.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;

use bytes::{Buf, BufMut};
use jiff::civil::{Date, DateTime, Time};
use rust_decimal::Decimal;

use super::collector::Collected;
use super::notes::{Note, Page, Place, Typing};
use crate::catalog::TypeId;
use crate::context::{Role, Slot, Span, Stored, Value};
use crate::os::temporary_file;

#[derive(Debug)]
pub(super) struct Spill {
    file: File,
    buffer: Vec<u8>,
    pages: u64,
}

impl Spill {
    pub fn new() -> io::Result<Spill> {
        Ok(Spill {
            file: temporary_file()?,
            buffer: Vec::new(),
            pages: 0,
        })
    }

    pub fn write(&mut self, page: &Page) -> io::Result<()> {
        let out = &mut self.buffer;
        out.clear();
        out.put_u64_le(0);
        put_size(out, page.notes.len());
        page.notes.iter().for_each(|note| put_note(out, note));
        put_size(out, page.values.len());
        page.values
            .iter()
            .for_each(|value| put_collected(out, value));
        out.put_slice(page.text.as_bytes());
        let length = out.len() as u64 - 8;
        out[..8].copy_from_slice(&length.to_le_bytes());
        self.pages += 1;
        self.file.write_all(out)
    }

    pub fn rewind(&mut self) -> io::Result<()> {
        self.file.rewind()
    }

    /// Fills the empty `page`, unless there are no more.
    pub fn read(&mut self, page: &mut Page) -> io::Result<bool> {
        let Some(left) = self.pages.checked_sub(1) else {
            return Ok(false);
        };
        self.pages = left;
        let mut length = [0; 8];
        self.file.read_exact(&mut length)?;
        self.buffer.resize(u64::from_le_bytes(length) as usize, 0);
        self.file.read_exact(&mut self.buffer)?;
        let bytes = &mut &self.buffer[..];
        page.notes.extend((0..size(bytes)).map(|_| note(bytes)));
        page.values
            .extend((0..size(bytes)).map(|_| collected(bytes)));
        page.text
            .push_str(str::from_utf8(bytes).map_err(io::Error::other)?);
        Ok(true)
    }
}

/// Seven bits a byte, as most numbers here are small.
#[inline]
fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn number(bytes: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = bytes.get_u8();
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

fn put_size(out: &mut Vec<u8>, size: usize) {
    put_number(out, size as u64);
}

fn size(bytes: &mut &[u8]) -> usize {
    number(bytes) as usize
}

fn put_range(out: &mut Vec<u8>, range: Range<usize>) {
    put_size(out, range.start);
    put_size(out, range.len());
}

fn span(bytes: &mut &[u8]) -> Span {
    let start = size(bytes);
    Span {
        start,
        end: start + size(bytes),
    }
}

fn put_note(out: &mut Vec<u8>, note: &Note) {
    match note {
        Note::Close => out.push(0),
        Note::Open { values } => {
            out.push(1);
            put_range(out, values.clone());
        }
        Note::Message {
            place:
                Place {
                    typing,
                    range,
                    seam,
                    addition,
                },
            values,
        } => {
            match typing {
                Typing::Untyped => out.push(2),
                Typing::Known(id) => {
                    out.push(3);
                    put_number(out, id.0.into());
                }
                Typing::Flat(id) => {
                    out.push(5);
                    put_number(out, id.0.into());
                }
                Typing::Unknown(name) => {
                    out.push(4);
                    put_range(out, name.range());
                }
            }
            put_number(out, range.start);
            put_number(out, range.end - range.start);
            put_number(out, seam - range.start);
            put_range(out, addition.range());
            put_range(out, values.clone());
        }
        Note::Failed { .. } => unreachable!("a recoverable batch is handed out as it is read"),
    }
}

fn note(bytes: &mut &[u8]) -> Note {
    let typing = match bytes.get_u8() {
        0 => return Note::Close,
        1 => {
            return Note::Open {
                values: span(bytes).range(),
            };
        }
        2 => Typing::Untyped,
        3 => Typing::Known(TypeId(number(bytes) as u32)),
        5 => Typing::Flat(TypeId(number(bytes) as u32)),
        _ => Typing::Unknown(span(bytes)),
    };
    let start = number(bytes);
    let place = Place {
        typing,
        range: start..start + number(bytes),
        seam: start + number(bytes),
        addition: span(bytes),
    };
    Note::Message {
        place,
        values: span(bytes).range(),
    }
}

fn put_collected(out: &mut Vec<u8>, &Collected { slot, fallback }: &Collected) {
    let distinguished = slot.role == Role::Distinguished;
    put_number(
        out,
        u64::from(slot.id) << 2 | u64::from(distinguished) << 1 | u64::from(fallback),
    );
    let mut tagged = |tag, put: &dyn Fn(&mut Vec<u8>)| {
        out.push(tag);
        put(out);
    };
    match slot.value {
        Stored::Text(span) => tagged(0, &|out| put_range(out, span.range())),
        Stored::Scalar(Value::Bool(value)) => tagged(1, &|out| out.push(value.into())),
        Stored::Scalar(Value::Int(value)) => tagged(2, &|out| put_number(out, value as u64)),
        Stored::Scalar(Value::Decimal(value)) => {
            tagged(3, &|out| out.put_slice(&value.serialize()))
        }
        Stored::Scalar(Value::Double(value)) => tagged(4, &|out| out.put_f64_le(value)),
        Stored::Scalar(Value::Date(value)) => tagged(5, &|out| put_date(out, value)),
        Stored::Scalar(Value::Time(value)) => tagged(6, &|out| put_time(out, value)),
        Stored::Scalar(Value::DateTime(value)) => tagged(7, &|out| {
            put_date(out, value.date());
            put_time(out, value.time());
        }),
        Stored::Input(_) | Stored::Scalar(Value::String(_)) => {
            unreachable!("a stream's strings are copied")
        }
    }
}

fn collected(bytes: &mut &[u8]) -> Collected {
    let head = number(bytes);
    let value = match bytes.get_u8() {
        0 => Stored::Text(span(bytes)),
        1 => Stored::Scalar(Value::Bool(bytes.get_u8() != 0)),
        2 => Stored::Scalar(Value::Int(number(bytes) as i64)),
        3 => Stored::Scalar(Value::Decimal(Decimal::deserialize(
            bytes.get_u128_le().to_le_bytes(),
        ))),
        4 => Stored::Scalar(Value::Double(bytes.get_f64_le())),
        5 => Stored::Scalar(Value::Date(date(bytes))),
        6 => Stored::Scalar(Value::Time(time(bytes))),
        _ => Stored::Scalar(Value::DateTime(DateTime::from_parts(
            date(bytes),
            time(bytes),
        ))),
    };
    let role = if head & 2 == 0 {
        Role::Promoted
    } else {
        Role::Distinguished
    };
    Collected {
        slot: Slot {
            id: (head >> 2) as u32,
            role,
            value,
        },
        fallback: head & 1 != 0,
    }
}

fn put_date(out: &mut Vec<u8>, date: Date) {
    out.put_i16_le(date.year());
    out.put_i8(date.month());
    out.put_i8(date.day());
}

fn date(bytes: &mut &[u8]) -> Date {
    jiff::civil::date(bytes.get_i16_le(), bytes.get_i8(), bytes.get_i8())
}

fn put_time(out: &mut Vec<u8>, time: Time) {
    out.put_i8(time.hour());
    out.put_i8(time.minute());
    out.put_i8(time.second());
    out.put_i32_le(time.subsec_nanosecond());
}

fn time(bytes: &mut &[u8]) -> Time {
    jiff::civil::time(
        bytes.get_i8(),
        bytes.get_i8(),
        bytes.get_i8(),
        bytes.get_i32_le(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_of_every_kind_of_note_and_value_reads_back() {
        let moment = jiff::civil::datetime(2031, 4, 9, 8, 15, 2, 7);
        let scalars: [Value; 7] = [
            true.into(),
            (-3).into(),
            Decimal::new(-12345, 2).into(),
            0.1.into(),
            moment.date().into(),
            moment.time().into(),
            moment.into(),
        ];
        let word = Span { start: 1, end: 3 };
        let values = scalars
            .map(Stored::Scalar)
            .into_iter()
            .chain([Stored::Text(word)])
            .zip(200..)
            .map(|(value, id)| {
                let role = if id % 3 == 0 {
                    Role::Distinguished
                } else {
                    Role::Promoted
                };
                Collected {
                    slot: Slot { id, role, value },
                    fallback: id % 2 == 0,
                }
            });
        let message = |typing| Note::Message {
            place: Place {
                typing,
                range: 1 << 40..1 << 41,
                seam: (1 << 40) + 5,
                addition: word,
            },
            values: 2..8,
        };
        let typings = [
            Typing::Untyped,
            Typing::Known(TypeId(300)),
            Typing::Unknown(word),
        ];
        let notes = [Note::Open { values: 0..2 }]
            .into_iter()
            .chain(typings.map(message))
            .chain([Note::Close]);
        let page = Page {
            notes: notes.collect(),
            values: values.collect(),
            text: "aéb".into(),
        };

        let (mut spill, mut read) = (Spill::new().unwrap(), Page::default());
        spill.write(&page).unwrap();
        spill.rewind().unwrap();
        assert!(spill.read(&mut read).unwrap());
        assert_eq!(read, page);
        assert!(!spill.read(&mut Page::default()).unwrap());
    }
}
