//! Collects every mistake in a manifest, each under its field path.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use url::{Host, Url};

use crate::formats::{is_object_name, is_trusted_url};

/// Bounds the cost of a bad file, since each new problem is compared with all earlier ones.
const MAX_PROBLEMS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub path: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// Keeps only the first problem at a path, since later ones there follow from it.
    pub(crate) fn add(&mut self, path: impl Display, message: impl Display) {
        let path = path.to_string();
        if self.0.len() < MAX_PROBLEMS && !self.covers(&path) {
            self.0.push(Problem { path, message: message.to_string() });
        }
    }

    /// Whether this field, or one that contains it, already has a problem. A field that could not be read holds
    /// its default, so a check of another field must not rely on its value.
    pub(crate) fn covers(&self, path: &str) -> bool {
        let mut below = self.0.iter().filter_map(|known| path.strip_prefix(&known.path));
        below.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }

    pub(crate) fn check(&mut self, holds: bool, path: impl Display, message: impl Display) {
        if !holds {
            self.add(path, message);
        }
    }

    pub(crate) fn required(&mut self, path: impl Display, value: &str, example: &str) {
        self.check(!value.trim().is_empty(), path, format_args!("is required, for example {example}"));
    }

    pub(crate) fn required_list(&mut self, path: impl Display, values: &[String], example: &str) {
        let filled = !values.is_empty() && values.iter().all(|value| !value.is_empty());
        self.check(filled, path, format_args!("needs at least one value and no empty one, for example {example}"));
    }

    pub(crate) fn range<T: PartialOrd + Display>(&mut self, path: impl Display, value: T, range: RangeInclusive<T>) {
        let (least, most) = (range.start(), range.end());
        self.check(range.contains(&value), path, format_args!("must be from {least} to {most}, not {value}"));
    }

    pub(crate) fn url_path(&mut self, path: impl Display, value: &str) {
        let plain = |c: char| c.is_ascii_alphanumeric() || "/-._~".contains(c);
        let valid = value.starts_with('/') && value.chars().all(plain) && !value.contains("//");
        self.check(
            valid && !has_dot_segment(value),
            path,
            "must start with / and hold only letters, digits and / - . _ ~",
        );
    }

    /// For paths on the agent, which are sent as they are written: RFC 3986's path, with an optional query.
    pub(crate) fn request_target(&mut self, path: impl Display, value: &str) {
        let legal = |c: char| c.is_ascii_alphanumeric() || "/-._~!$&'()*+,;=:@?%".contains(c);
        let is_hex = |after: &str| after.get(..2).is_some_and(|digits| digits.chars().all(|c| c.is_ascii_hexdigit()));
        let valid = value.starts_with('/') && value.chars().all(legal) && value.split('%').skip(1).all(is_hex);
        self.check(valid && !has_dot_segment(value), path, crate::rules::REQUEST_TARGET);
    }

    pub(crate) fn http_url(&mut self, path: impl Display, value: &str) -> Option<Url> {
        let url = Url::parse(value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.filter(|url| url.username().is_empty() && url.password().is_none());
        self.check(url.is_some(), path, "must be an http or https URL with no credentials in it");
        url
    }

    /// For URLs whose answers decide who gets in: plain HTTP only where traffic stays in the Pod or cluster.
    pub(crate) fn trusted_url(&mut self, path: impl Display, value: &str) {
        if let Some(url) = self.http_url(&path, value) {
            self.check(is_trusted_url(&url), path, "must use https, unless its host is loopback or a Service (*.svc)");
        }
    }

    pub(crate) fn host(&mut self, path: impl Display, value: &str) {
        let valid = !value.contains('*') && Host::parse(value).is_ok();
        self.check(valid, path, "must be a host name or address with no scheme, port or wildcard");
    }

    /// Secret names and keys become path segments under the secrets folder.
    pub(crate) fn secret_name(&mut self, path: impl Display, value: &str) {
        self.check(is_object_name(value), path, "must name a Secret: lower-case letters, digits, - and .");
    }

    pub(crate) fn secret_key(&mut self, path: impl Display, value: &str) {
        let plain = value.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let valid = plain && !matches!(value, "" | ".") && !value.starts_with("..");
        self.check(valid, path, "must name a key of the Secret: letters, digits, - . and _");
    }

    pub(crate) fn header_name(&mut self, path: impl Display, value: &str) {
        let valid = !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        self.check(valid, path, "must be an HTTP header name, for example X-API-Key");
    }

    pub(crate) fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Paths and messages quote the manifest, whose control characters must not reach a terminal.
        format!("{}: {}", self.path, self.message)
            .chars()
            .try_for_each(|c| if c.is_control() { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") })
    }
}

impl Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}

fn has_dot_segment(path: &str) -> bool {
    path.split('/').any(|segment| segment == "." || segment == "..")
}
