//! Protobuf to JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::encoding::{WireType, decode_key, decode_varint};
use serde::Serialize;

use super::{Kind, Type, value};
use crate::{Error, ErrorKind, MAX_DEPTH};

type Result<T> = std::result::Result<T, Error>;

/// Whole numbers up to this are exact as doubles.
const LARGEST_EXACT: f64 = 9_007_199_254_740_992.0;

/// Refuses a message whose JSON would be longer than `limit` bytes.
pub fn to_json(of: &'static Type, message: &[u8], limit: usize) -> Result<String> {
    let mut json = Output { bytes: Vec::new(), limit, depth: 0 };
    json.message(of, message)?;
    String::from_utf8(json.bytes).map_err(malformed)
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Parse, format!("The protobuf message cannot be read: {cause}"))
}

#[derive(Clone, Copy)]
enum Encoded<'a> {
    Varint(u64),
    Fixed64([u8; 8]),
    Fixed32,
    Bytes(&'a [u8]),
}

/// The fields of a message, in the order in which they were sent.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = Result<(u32, Encoded<'_>)>> {
    std::iter::from_fn(move || (!rest.is_empty()).then(|| next_field(&mut rest)))
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Encoded<'a>)> {
    let (number, wire_type) = decode_key(rest).map_err(malformed)?;
    let encoded = match wire_type {
        WireType::Varint => Some(Encoded::Varint(decode_varint(rest).map_err(malformed)?)),
        WireType::SixtyFourBit => rest.split_off(..8).and_then(|bytes| bytes.try_into().ok()).map(Encoded::Fixed64),
        WireType::ThirtyTwoBit => rest.split_off(..4).map(|_| Encoded::Fixed32),
        WireType::LengthDelimited => {
            let length = usize::try_from(decode_varint(rest).map_err(malformed)?).map_err(malformed)?;
            rest.split_off(..length).map(Encoded::Bytes)
        }
        WireType::StartGroup | WireType::EndGroup => return Err(malformed("it holds a group")),
    };
    Ok((number, encoded.ok_or_else(|| malformed("it is cut short"))?))
}

fn last(message: &[u8], wanted: u32) -> Result<Option<Encoded<'_>>> {
    fields(message)
        .try_fold(None, |found, field| field.map(|(number, it)| if number == wanted { Some(it) } else { found }))
}

struct Output {
    bytes: Vec<u8>,
    limit: usize,
    depth: usize,
}

impl Output {
    fn put(&mut self, scalar: &(impl Serialize + ?Sized)) -> Result<()> {
        serde_json::to_writer(&mut *self, scalar).map_err(|_| self.too_large())
    }

    fn too_large(&self) -> Error {
        let text = format!("The request is larger than {} bytes as JSON. Send large files by URL", self.limit);
        Error::new(ErrorKind::TooLarge, text)
    }

    fn nested(&mut self, [open, close]: &[u8; 2], inside: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(malformed(format_args!("it nests deeper than {MAX_DEPTH} levels")));
        }
        self.bytes.push(*open);
        self.depth += 1;
        inside(self)?;
        self.depth -= 1;
        self.bytes.pop_if(|last| *last == b',');
        self.bytes.push(*close);
        if self.bytes.len() > self.limit { Err(self.too_large()) } else { Ok(()) }
    }

    fn message(&mut self, of: &'static Type, message: &[u8]) -> Result<()> {
        let mut latest = vec![None; of.0.len()];
        for field in fields(message) {
            let (number, encoded) = field?;
            if let Some((slot, _)) = latest.iter_mut().zip(of.0).find(|(_, known)| known.0 == number) {
                *slot = Some(encoded);
            }
        }
        self.nested(b"{}", |json| {
            for (encoded, (number, name, kind)) in latest.into_iter().zip(of.0) {
                let Some(encoded) = encoded else { continue };
                json.put(name)?;
                json.bytes.push(b':');
                match kind {
                    Kind::List(item) => json.list(item, message, *number)?,
                    Kind::Map(item) => json.map(item, message, *number)?,
                    single => json.single(single, encoded)?,
                }
                json.bytes.push(b',');
            }
            Ok(())
        })
    }

    fn each(
        &mut self,
        message: &[u8],
        wanted: u32,
        write: impl Fn(&mut Self, Encoded<'_>) -> Result<()>,
    ) -> Result<()> {
        for field in fields(message) {
            if let (number, encoded) = field?
                && number == wanted
            {
                write(self, encoded)?;
                self.bytes.push(b',');
            }
        }
        Ok(())
    }

    fn list(&mut self, item: &Kind, message: &[u8], number: u32) -> Result<()> {
        self.nested(b"[]", |json| json.each(message, number, |json, encoded| json.single(item, encoded)))
    }

    fn map(&mut self, item: &Kind, message: &[u8], number: u32) -> Result<()> {
        let entry = |json: &mut Self, encoded: Encoded<'_>| {
            let Encoded::Bytes(entry) = encoded else { return Err(malformed("a map entry is not a message")) };
            json.single(&Kind::String, last(entry, 1)?.unwrap_or(Encoded::Bytes(b"")))?;
            json.bytes.push(b':');
            json.single(item, last(entry, 2)?.unwrap_or(Encoded::Bytes(b"")))
        };
        self.nested(b"{}", |json| json.each(message, number, entry))
    }

    fn single(&mut self, kind: &Kind, encoded: Encoded<'_>) -> Result<()> {
        match (kind, encoded) {
            (Kind::Optional(kind), _) => self.single(kind, encoded),
            (Kind::String, Encoded::Bytes(text)) => self.put(std::str::from_utf8(text).map_err(malformed)?),
            (Kind::Bytes, Encoded::Bytes(bytes)) => self.put(&STANDARD.encode(bytes)),
            (Kind::Bool, Encoded::Varint(flag)) => self.put(&(flag != 0)),
            // The JSON readers take an enum by its number too.
            (Kind::Int | Kind::Enum(_), Encoded::Varint(number)) => self.put(&(number as i32)),
            (Kind::Timestamp, Encoded::Bytes(message)) => self.timestamp(message),
            (Kind::Struct, Encoded::Bytes(message)) => self.map(&Kind::Value, message, 1),
            (Kind::Value, Encoded::Bytes(message)) => self.value(message),
            (Kind::Message(of), Encoded::Bytes(message)) => self.message(of, message),
            _ => Err(malformed("a field has the wrong wire type")),
        }
    }

    fn timestamp(&mut self, message: &[u8]) -> Result<()> {
        let part = |number| last(message, number).map(|it| if let Some(Encoded::Varint(part)) = it { part } else { 0 });
        let (seconds, nanos) = (part(1)? as i64, part(2)? as i32);
        let duration =
            jiff::SignedDuration::from_secs(seconds).checked_add(jiff::SignedDuration::from_nanos(nanos.into()));
        let instant = duration.and_then(|duration| jiff::Timestamp::UNIX_EPOCH.checked_add(duration).ok());
        self.put(&instant.ok_or_else(|| malformed("a timestamp is out of range"))?)
    }

    fn value(&mut self, message: &[u8]) -> Result<()> {
        match fields(message).try_fold(None, |_, field| field.map(Some))? {
            Some((value::NUMBER, Encoded::Fixed64(bytes))) => self.number(f64::from_le_bytes(bytes)),
            Some((value::STRING, encoded)) => self.single(&Kind::String, encoded),
            Some((value::BOOL, encoded)) => self.single(&Kind::Bool, encoded),
            Some((value::STRUCT, encoded)) => self.single(&Kind::Struct, encoded),
            Some((value::LIST, Encoded::Bytes(list))) => self.list(&Kind::Value, list, 1),
            Some((value::NULL, _)) | None => self.put(&()),
            Some(_) => Err(malformed("a Value is of no known kind")),
        }
    }

    /// Protobuf has only doubles, but an agent that asks for a count expects 42 and not 42.0.
    fn number(&mut self, number: f64) -> Result<()> {
        match number {
            _ if !number.is_finite() => Err(malformed("JSON has no NaN or infinity")),
            _ if number.fract() == 0.0 && number.abs() <= LARGEST_EXACT => self.put(&(number as i64)),
            _ => self.put(&number),
        }
    }
}

impl std::io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.limit {
            return Err(std::io::ErrorKind::QuotaExceeded.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
