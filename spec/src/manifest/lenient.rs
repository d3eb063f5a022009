//! Deserializes a document, and reports every wrong type and unknown field instead of only the first.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::Problems;

const MAX_TYPE_ERRORS: usize = 100;

/// Serde stops at the first wrong type, so each one is reported and removed before trying again. Also returns the
/// paths that were removed.
pub fn read<T: DeserializeOwned>(mut value: Value, problems: &mut Problems) -> Option<(T, Vec<String>)> {
    let mut removed = Vec::new();
    for _ in 0..MAX_TYPE_ERRORS {
        let mut note_unknown = |path: serde_ignored::Path<'_>| {
            problems.add(field_path(&path), "is not a known field; check its spelling and indentation");
        };
        match serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&value, &mut note_unknown)) {
            Ok(document) => return Some((document, removed)),
            Err(error) => {
                problems.add(error.path(), error.inner());
                removed.push(error.path().to_string());
                remove_at(&mut value, &error.path().iter().collect::<Vec<_>>())?;
            }
        }
    }
    None
}

fn remove_at(value: &mut Value, path: &[&Segment]) -> Option<()> {
    match path {
        [Segment::Map { key }] => value.as_object_mut()?.remove(key).map(drop),
        // A list item is replaced by a placeholder, so that later items keep their index. The item's type is
        // unknown here, so each failed attempt tries the next kind of placeholder.
        [Segment::Seq { index }] => {
            let item = value.get_mut(index)?;
            let placeholders = [Value::Object(Default::default()), "".into(), 0.into()];
            let next = placeholders.iter().position(|tried| tried == item).map_or(0, |tried| tried + 1);
            *item = placeholders.into_iter().cycle().nth(next)?;
            Some(())
        }
        [Segment::Map { key }, rest @ ..] => remove_at(value.get_mut(key)?, rest),
        [Segment::Seq { index }, rest @ ..] => remove_at(value.get_mut(index)?, rest),
        _ => None,
    }
}

fn field_path(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", field_path(parent)),
        Path::Map { parent: Path::Root, key } => key.clone(),
        Path::Map { parent, key } => format!("{}.{key}", field_path(parent)),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => field_path(parent),
    }
}
