//! Reads an `A2AAgent` from YAML or JSON, reporting all of its mistakes at once.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::{A2AAgentSpec, API_VERSION, KIND, Problems};

const MAX_BYTES: usize = 1024 * 1024;
const MAX_TYPE_ERRORS: usize = 100;

/// One valid `A2AAgent`.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub name: String,
    pub namespace: String,
    pub spec: A2AAgentSpec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Document {
    api_version: String,
    metadata: ObjectMeta,
    spec: A2AAgentSpec,
}

impl Manifest {
    /// Takes the one `A2AAgent` in a file, which may hold other objects too.
    pub fn parse(file: &[u8]) -> Result<Self, Problems> {
        match <[Value; 1]>::try_from(agent_documents(file)?) {
            Ok([document]) => Self::from_value(document),
            Err(found) => {
                Err(whole_file(format!("holds {} objects of kind {KIND}; it needs exactly one", found.len())))
            }
        }
    }

    /// Takes an `A2AAgent` as the API server gives it.
    pub fn from_value(mut value: Value) -> Result<Self, Problems> {
        if let Some(object) = value.as_object_mut() {
            object.remove("kind");
            object.remove("status");
        }
        drop_nulls(&mut value);
        let mut problems = Problems::default();
        let Some(document) = read_leniently(value, &mut problems) else { return Err(problems) };
        problems.check(document.api_version == API_VERSION, "apiVersion", format_args!("must be {API_VERSION}"));
        let name = document.metadata.name.unwrap_or_default();
        problems.required("metadata.name", &name, "research");
        document.spec.check(&mut problems);
        problems.into_result()?;
        let namespace = document.metadata.namespace.unwrap_or_else(|| "default".into());
        Ok(Self { name, namespace, spec: document.spec })
    }
}

fn whole_file(message: impl std::fmt::Display) -> Problems {
    let mut problems = Problems::default();
    problems.add("manifest", message);
    problems
}

fn agent_documents(file: &[u8]) -> Result<Vec<Value>, Problems> {
    if file.len() > MAX_BYTES {
        return Err(whole_file("is larger than 1 MiB"));
    }
    // No snippet in errors: the file may hold Secrets beside the agent.
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
    let mut reader = file;
    let documents: Result<Vec<Value>, _> = serde_saphyr::read_with_options(&mut reader, options).collect();
    let mut documents = documents.map_err(|error| whole_file(format_args!("is not valid YAML: {error}")))?;
    documents.retain(|document| document.get("kind").is_some_and(|kind| kind == KIND));
    Ok(documents)
}

/// The API server treats `field:` with no value as absent.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Serde stops at the first wrong type, so each one is noted and cut out before trying again.
fn read_leniently(mut value: Value, problems: &mut Problems) -> Option<Document> {
    for _ in 0..MAX_TYPE_ERRORS {
        let mut note_unknown = |path: serde_ignored::Path<'_>| {
            problems.add(field_path(&path), "is not a known field; check its spelling and indentation");
        };
        match serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&value, &mut note_unknown)) {
            Ok(document) => return Some(document),
            Err(error) => {
                problems.add(error.path(), error.inner());
                cut_out(&mut value, &error.path().iter().collect::<Vec<_>>())?;
            }
        }
    }
    None
}

fn cut_out(value: &mut Value, path: &[&Segment]) -> Option<()> {
    match path {
        [Segment::Map { key }] => value.as_object_mut()?.remove(key).map(drop),
        // An item gives way to a placeholder, so that later items keep their index.
        [Segment::Seq { index }] => {
            let item = value.get_mut(index)?;
            let empty_object = item.as_object().is_some_and(|fields| fields.is_empty());
            *item = if empty_object { "".into() } else { Value::Object(Default::default()) };
            Some(())
        }
        [Segment::Map { key }, rest @ ..] => cut_out(value.get_mut(key)?, rest),
        [Segment::Seq { index }, rest @ ..] => cut_out(value.get_mut(index)?, rest),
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
