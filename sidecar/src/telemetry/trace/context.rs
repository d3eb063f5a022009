//! The two headers of W3C Trace Context.

use std::fmt;

use http::HeaderMap;

pub const PARENT: &str = "traceparent";
pub const STATE: &str = "tracestate";

const SAMPLED: u8 = 1;
const RANDOM_TRACE_ID: u8 = 2;
const MAX_MEMBERS: usize = 32;
const MAX_STATE_BYTES: usize = 512;
/// When a `tracestate` must be cut, members longer than this go first.
const LONG_MEMBER: usize = 128;

/// A `traceparent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Context {
    pub trace_id: u128,
    pub span_id: u64,
    flags: u8,
}

impl Context {
    pub fn root(sampled: bool) -> Self {
        Self { trace_id: rand::random::<u128>().max(1), span_id: 0, flags: if sampled { SAMPLED } else { 0 } }.child()
    }

    pub fn child(self) -> Self {
        Self { span_id: rand::random::<u64>().max(1), flags: self.flags & (SAMPLED | RANDOM_TRACE_ID), ..self }
    }

    pub fn is_sampled(self) -> bool {
        self.flags & SAMPLED != 0
    }

    /// The trace id as logs and trace viewers show it.
    pub fn trace_hex(self) -> String {
        format!("{:032x}", self.trace_id)
    }

    pub fn parse(header: &str) -> Option<Self> {
        let mut fields = header.trim_matches([' ', '\t']).split('-');
        let mut hex = |digits: usize| {
            let field = fields.next().filter(|field| field.len() == digits)?;
            let lower_case = field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(field, 16).ok().filter(|_| lower_case)
        };
        let (version, trace_id, span_id, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        // A later version may have more fields, and flags that mean nothing in ours.
        let (complete, known_flags) = if version == 0 { (fields.next().is_none(), u8::MAX) } else { (true, SAMPLED) };
        let (span_id, flags) = (u64::try_from(span_id).ok()?, u8::try_from(flags).ok()? & known_flags);
        (complete && version != 0xff && trace_id != 0 && span_id != 0).then_some(Self { trace_id, span_id, flags })
    }

    /// Two `traceparent` headers are as good as none.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut given = headers.get_all(PARENT).iter();
        Self::parse(given.next().filter(|_| given.next().is_none())?.to_str().ok()?)
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace_id, self.span_id, self.flags)
    }
}

/// The request's `tracestate` as one header, cut to size. One bad member voids it all.
pub fn state_of(headers: &HeaderMap) -> Option<String> {
    let lines: Vec<_> = headers.get_all(STATE).iter().map(|line| line.to_str().ok()).collect::<Option<_>>()?;
    let members = lines.iter().flat_map(|line| line.split(',')).map(|member| member.trim_matches([' ', '\t']));
    let mut members: Vec<_> = members.filter(|member| !member.is_empty()).take(MAX_MEMBERS + 1).collect();
    if members.len() > MAX_MEMBERS || !members.iter().all(|member| is_member(member)) {
        return None;
    }
    while members.iter().map(|member| member.len() + 1).sum::<usize>() > MAX_STATE_BYTES + 1 {
        members.remove(members.iter().rposition(|member| member.len() > LONG_MEMBER).unwrap_or(members.len() - 1));
    }
    (!members.is_empty()).then(|| members.join(","))
}

fn is_member(member: &str) -> bool {
    let Some((key, value)) = member.split_once('=') else { return false };
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let valid_key = key.len() <= 256 && key.starts_with(plain) && key.chars().all(|c| plain(c) || "_-*/@".contains(c));
    valid_key && (1..=256).contains(&value.len()) && value.chars().all(|c| (' '..='~').contains(&c) && c != '=')
}
