//! JSON to protobuf.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::encoding::{WireType, encode_key, encode_varint};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Kind, Type, value};
use crate::{Error, ErrorKind};

/// An agent's JSON has no other limit, and protobuf readers refuse far less.
const MAX_NESTING: usize = 400;
/// Room for any length, kept while the body that it counts is written.
const LENGTH_BYTES: usize = 5;
/// A body shorter than this is moved up to drop the spare room.
const SHORT_BODY: usize = 1 << 14;

/// Appends the message to `bytes`. Members that the type lacks are left out.
pub fn from_json(of: &'static Type, json: &[u8], bytes: &mut Vec<u8>) -> Result<(), Error> {
    let written = std::str::from_utf8(json).ok().and_then(|rest| Writer { rest, bytes, depth: 0 }.message(of));
    written.ok_or_else(|| {
        Error::new(ErrorKind::Internal, "The reply holds JSON that protobuf cannot carry. Read it over JSON-RPC")
    })
}

struct Writer<'a> {
    /// The JSON still to be read.
    rest: &'a str,
    bytes: &'a mut Vec<u8>,
    depth: usize,
}

impl<'a> Writer<'a> {
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.chars().next()
    }

    fn eat(&mut self, token: &str) -> Option<()> {
        self.rest = self.rest.trim_ascii_start().strip_prefix(token)?;
        Some(())
    }

    fn take<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter();
        let value = values.next()?.ok()?;
        self.rest = self.rest.get(values.byte_offset()..)?;
        Some(value)
    }

    fn items(&mut self, [open, close]: [&str; 2], mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.eat(open)?;
        while self.eat(close).is_none() {
            item(self)?;
            self.eat(",");
        }
        Some(())
    }

    fn members(&mut self, mut member: impl FnMut(&mut Self, &str) -> Option<()>) -> Option<()> {
        self.items(["{", "}"], |writer| {
            let name: String = writer.take()?;
            writer.eat(":")?;
            member(writer, &name)
        })
    }

    fn varint(&mut self, number: u32, value: u64) {
        encode_key(number, WireType::Varint, self.bytes);
        encode_varint(value, self.bytes);
    }

    fn delimited(&mut self, number: u32, content: &[u8]) {
        encode_key(number, WireType::LengthDelimited, self.bytes);
        encode_varint(content.len() as u64, self.bytes);
        self.bytes.extend_from_slice(content);
    }

    /// A long body keeps a padded length, as protobuf allows, so that it is not moved once for each level above it.
    fn nested(&mut self, number: u32, body: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        encode_key(number, WireType::LengthDelimited, self.bytes);
        let start = self.bytes.len();
        self.bytes.extend([0; LENGTH_BYTES]);
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= MAX_NESTING)?;
        body(self)?;
        self.depth -= 1;
        let length = self.bytes.len() - start - LENGTH_BYTES;
        let width = match length {
            0..0x80 => 1,
            0x80..SHORT_BODY => 2,
            _ => LENGTH_BYTES,
        };
        let digits =
            (0..width).map(|place| ((length >> (7 * place)) as u8 & 0x7f) | (u8::from(place + 1 < width) << 7));
        self.bytes.splice(start..start + LENGTH_BYTES, digits);
        Some(())
    }

    fn message(&mut self, of: &'static Type) -> Option<()> {
        self.members(|writer, name| match of.0.iter().find(|field| field.1 == name) {
            Some((number, _, kind)) if matches!(kind, Kind::Value) || writer.peek() != Some('n') => {
                writer.field(*number, kind, false)
            }
            _ => writer.take::<&RawValue>().map(drop),
        })
    }

    /// A scalar at its default value is left out, unless `always`.
    fn field(&mut self, number: u32, kind: &Kind, always: bool) -> Option<()> {
        match kind {
            Kind::String | Kind::Bytes => {
                let text: String = self.take()?;
                let content = if matches!(kind, Kind::Bytes) { STANDARD.decode(text).ok()? } else { text.into() };
                if always || !content.is_empty() {
                    self.delimited(number, &content);
                }
            }
            Kind::Bool | Kind::Int | Kind::Enum(_) => {
                let value = self.integer(kind)?;
                if always || value != 0 {
                    self.varint(number, value);
                }
            }
            Kind::Timestamp => self.nested(number, Self::timestamp)?,
            Kind::Struct => self.nested(number, |writer| writer.field(1, &Kind::Map(&Kind::Value), true))?,
            Kind::Value => self.nested(number, Self::value)?,
            Kind::Message(of) => self.nested(number, |writer| writer.message(of))?,
            Kind::Optional(kind) => self.field(number, kind, true)?,
            Kind::List(item) => self.items(["[", "]"], |writer| writer.field(number, item, true))?,
            Kind::Map(item) => self.members(|writer, key| {
                writer.nested(number, |writer| {
                    writer.delimited(1, key.as_bytes());
                    writer.field(2, item, true)
                })
            })?,
            Kind::Any(types) => self.nested(number, |writer| writer.any(types))?,
        }
        Some(())
    }

    fn integer(&mut self, kind: &Kind) -> Option<u64> {
        match kind {
            Kind::Bool => self.take::<bool>().map(u64::from),
            Kind::Enum(names) => {
                let name: &str = self.take()?;
                names.iter().zip(1..).find_map(|(known, number)| (*known == name).then_some(number))
            }
            _ => self.take::<i64>().map(i64::cast_unsigned),
        }
    }

    fn timestamp(&mut self) -> Option<()> {
        let nanos = self.take::<jiff::Timestamp>()?.as_nanosecond();
        self.varint(1, nanos.div_euclid(1_000_000_000) as u64);
        self.varint(2, nanos.rem_euclid(1_000_000_000) as u64);
        Some(())
    }

    fn value(&mut self) -> Option<()> {
        match self.peek()? {
            '{' => self.field(value::STRUCT, &Kind::Struct, true),
            '[' => self.nested(value::LIST, |writer| writer.field(1, &Kind::List(&Kind::Value), true)),
            '"' => self.field(value::STRING, &Kind::String, true),
            't' | 'f' => self.field(value::BOOL, &Kind::Bool, true),
            'n' => self.eat("null").map(|()| self.varint(value::NULL, 0)),
            _ => {
                // serde_json's own reading of a float can be off in the last digit.
                let number = self.take::<&RawValue>()?.get().parse::<f64>().ok().filter(|it| it.is_finite())?;
                encode_key(value::NUMBER, WireType::SixtyFourBit, self.bytes);
                self.bytes.extend(number.to_le_bytes());
                Some(())
            }
        }
    }

    fn any(&mut self, types: &[(&str, &'static Type)]) -> Option<()> {
        #[derive(Deserialize)]
        struct Tagged<'a> {
            #[serde(rename = "@type")]
            url: &'a str,
        }
        let object = self.rest;
        let Tagged { url } = self.take()?;
        self.rest = object;
        let (_, of) = types.iter().find(|(known, _)| *known == url)?;
        self.delimited(1, url.as_bytes());
        self.nested(2, |writer| writer.message(of))
    }
}
