//! A JavaScript server can cut text in the middle of an emoji, and so end one event's string with half of a
//! surrogate pair and start the next with the other half. Neither is valid alone.

const ESCAPE_LENGTH: usize = r"\ud83d".len();
const REPLACEMENT: &str = r"\ufffd";

/// Moves a pair's first half to the event that has its second.
#[derive(Default)]
pub struct Mender {
    first_half: Option<String>,
}

#[derive(PartialEq)]
enum Half {
    First,
    Second,
}

/// The surrogate escape that `json` starts with, and what follows it.
fn split_half(json: &str) -> Option<(Half, &str, &str)> {
    let (escape, rest) = json.split_at_checked(ESCAPE_LENGTH)?;
    match u16::from_str_radix(escape.strip_prefix(r"\u")?, 16).ok()? {
        0xD800..=0xDBFF => Some((Half::First, escape, rest)),
        0xDC00..=0xDFFF => Some((Half::Second, escape, rest)),
        _ => None,
    }
}

impl Mender {
    /// A half that has no partner becomes U+FFFD.
    pub fn mend(&mut self, json: String) -> String {
        if !json.contains(r"\ud") && !json.contains(r"\uD") {
            return json;
        }
        let (mut mended, mut rest, earlier) =
            (String::with_capacity(json.len()), json.as_str(), self.first_half.clone());
        while let Some((plain, escaped)) = rest.find('\\').and_then(|at| rest.split_at_checked(at)) {
            mended.push_str(plain);
            rest = match split_half(escaped) {
                Some((Half::First, first, after)) => match split_half(after) {
                    Some((Half::Second, second, after)) => {
                        mended.extend([first, second]);
                        after
                    }
                    _ if after.starts_with('"') => {
                        self.first_half = Some(first.into());
                        after
                    }
                    _ => {
                        mended.push_str(REPLACEMENT);
                        after
                    }
                },
                Some((Half::Second, second, after)) => {
                    match earlier.as_deref().filter(|_| mended.ends_with('"')) {
                        Some(first) => mended.extend([first, second]),
                        None => mended.push_str(REPLACEMENT),
                    }
                    after
                }
                None => {
                    let (escape, after) = escaped.split_at_checked(2).unwrap_or((escaped, ""));
                    mended.push_str(escape);
                    after
                }
            };
        }
        mended + rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(events: &[&str]) -> String {
        let mut mender = Mender::default();
        events.iter().map(|json| serde_json::from_str::<String>(&mender.mend((*json).into())).unwrap()).collect()
    }

    #[test]
    fn halves_are_joined_across_events() {
        assert_eq!(joined(&[r#""a\ud83d""#, r#""\ude00b\uD83C""#, r#""""#, r#""\uDF75""#]), "a😀b🍵");
    }

    #[test]
    fn whole_pairs_and_escaped_backslashes_are_left_alone() {
        assert_eq!(joined(&[r#""\ud83d\ude00 \\ud83d""#]), r"😀 \ud83d");
    }

    #[test]
    fn a_half_with_no_partner_is_replaced() {
        assert_eq!(joined(&[r#""\ude00a\ud83db""#]), "\u{fffd}a\u{fffd}b");
    }
}
