//! Which of a facilitator's redirects are followed.

use anyhow::{bail, ensure};
use http::StatusCode;
use url::{Position, Url};

/// Where to send the same request again.
pub fn target(from: &Url, status: StatusCode, location: &str, has_credentials: bool) -> anyhow::Result<Url> {
    let Ok(to) = from.join(location) else { bail!("it redirects to a malformed URL") };
    let refused = |why: &str| {
        let shown = format!("{}://{}", to.scheme(), &to[Position::BeforeHost..Position::AfterPath]);
        format!(
            "it redirects to {shown:.200}, which {why}; put that address in spec.payments.facilitator.url if you trust it"
        )
    };
    let keeps_the_body = matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    ensure!(keeps_the_body, refused("only status 307 or 308 may do"));
    ensure!(to.username() == from.username() && to.password() == from.password(), refused("has other credentials"));
    if to.origin() != from.origin() {
        ensure!(!has_credentials && from.password().is_none(), refused("must not get this facilitator's credentials"));
        let stays_plain = from.scheme() == "http" && to.scheme() == "http" && to.host() == from.host();
        ensure!(to.scheme() == "https" || stays_plain, refused("is not https"));
    }
    Ok(to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_never_leaks_credentials_or_drops_tls() {
        let from: Url = "https://pay.example/facilitator/settle".parse().unwrap();
        for (status, location, has_credentials, followed) in [
            (308, "https://www.pay.example/facilitator/settle", false, true),
            (307, "/v2/settle", true, true),
            (308, "https://www.pay.example/facilitator/settle", true, false),
            (308, "http://pay.example/facilitator/settle", false, false),
            (308, "https://user:secret@www.pay.example/", false, false),
            (302, "/v2/settle", false, false),
        ] {
            let result = target(&from, StatusCode::from_u16(status).unwrap(), location, has_credentials);
            assert_eq!(result.is_ok(), followed, "{status} {location}");
            assert!(!result.is_err_and(|error| error.to_string().contains("secret")));
        }
    }
}
