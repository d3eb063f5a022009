//! What a request's headers say about how to read it.

use http::request::Parts;

use a2a_wire::{Error, ErrorKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V03,
    V1,
}

impl Version {
    /// A request that names no version means 0.3. A patch number does not count.
    pub fn asked(head: &Parts) -> Result<Self, Error> {
        let header = head.headers.get("a2a-version").map(|value| String::from_utf8_lossy(value.as_bytes()));
        let query = || {
            url::form_urlencoded::parse(head.uri.query()?.as_bytes())
                .find(|(name, _)| name.eq_ignore_ascii_case("a2a-version"))
        };
        let given = header.filter(|version| !version.is_empty()).or_else(|| query().map(|(_, version)| version));
        let version = given.as_deref().filter(|version| !version.is_empty()).unwrap_or("0.3");
        let mut numbers = version.split('.');
        match (numbers.next(), numbers.next()) {
            (Some("1"), Some("0")) => Ok(Self::V1),
            (Some("0"), Some("3")) => Ok(Self::V03),
            _ => Err(unsupported(version)),
        }
    }

    pub(super) fn accepted(head: &Parts, serves_v03: bool) -> Result<Self, Error> {
        match Self::asked(head)? {
            Self::V03 if !serves_v03 => Err(Error::new(
                ErrorKind::Version,
                "A2A version 0.3 is not supported here. Send the header A2A-Version: 1.0. \
                 The agent's spec.protocols.v03 serves 0.3, over JSON-RPC only",
            )),
            version => Ok(version),
        }
    }
}

fn unsupported(version: &str) -> Error {
    Error::new(ErrorKind::Version, format!("A2A version {version} is not supported. Send the header A2A-Version: 1.0"))
}

/// Refuses a body that is declared as anything but JSON.
pub fn check_json_content(head: &Parts) -> Result<(), Error> {
    let Some(declared) =
        head.headers.get(http::header::CONTENT_TYPE).filter(|declared| *declared != "application/json")
    else {
        return Ok(());
    };
    let media_type = declared.to_str().ok().and_then(|declared| declared.parse::<mime::Mime>().ok());
    if media_type.is_some_and(|it| {
        it.type_() == mime::APPLICATION && (it.subtype() == mime::JSON || it.suffix() == Some(mime::JSON))
    }) {
        return Ok(());
    }
    Err(Error::new(ErrorKind::ContentType, "Send the request with Content-Type: application/json"))
}
