//! A message's content, which servers write as a string or as a list of blocks.

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// The text of the content, without reasoning. A block of any other kind is an error, since it would be lost.
#[derive(Default)]
pub struct Text(pub String);

#[derive(Deserialize)]
struct Block {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(alias = "refusal")]
    text: Option<String>,
}

struct StringOrBlocks;

impl<'de> Visitor<'de> for StringOrBlocks {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of content blocks")
    }

    fn visit_unit<E: Error>(self) -> Result<Text, E> {
        Ok(Text::default())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Text, E> {
        Ok(Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut blocks: A) -> Result<Text, A::Error> {
        let mut text = String::new();
        while let Some(block) = blocks.next_element::<Block>()? {
            match block.kind.as_deref() {
                None | Some("text" | "output_text" | "refusal") => text.extend(block.text),
                // Reasoning, citations, and tool calls that the message also lists apart.
                Some("thinking" | "redacted_thinking" | "reasoning" | "reference" | "tool_use") => {}
                Some(other) => {
                    return Err(A::Error::custom(format_args!("a content block of type {other:?} is not text")));
                }
            }
        }
        Ok(Text(text))
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StringOrBlocks)
    }
}
