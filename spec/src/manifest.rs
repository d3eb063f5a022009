//! Reads an `A2AAgent` from YAML or JSON, reporting all of its mistakes at once.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::problems::is_object_name;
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

    /// Every `A2AAgent` in a file, for [`Self::from_value`] to check.
    pub fn documents(file: &[u8]) -> Result<Vec<Value>, Problems> {
        agent_documents(file)
    }

    /// Takes an `A2AAgent` as the API server gives it.
    pub fn from_value(mut value: Value) -> Result<Self, Problems> {
        if let Some(object) = value.as_object_mut() {
            object.remove("kind");
            object.remove("status");
        }
        drop_nulls(&mut value);
        let mut problems = Problems::default();
        let Some((document, cut)) = read_leniently(value, &mut problems) else { return Err(problems) };
        problems.check(document.api_version == API_VERSION, "apiVersion", format_args!("must be {API_VERSION}"));
        let name = document.metadata.name.unwrap_or_default();
        problems.required("metadata.name", &name, "research");
        problems.check(
            is_object_name(&name),
            "metadata.name",
            "must be at most 253 lower-case letters, digits, - and .",
        );
        let mut broken_rules = Problems::default();
        document.spec.check(&mut broken_rules);
        // A list or entry that lost a part to a type error would be blamed for the gap.
        let lost_a_part =
            |path: &str| cut.iter().any(|cut| cut.rfind(['.', '[']).and_then(|end| cut.get(..end)) == Some(path));
        // So would a field that is refused beside the default of one that could not be read.
        let rests_on_a_default = |message: &str| cut.iter().any(|cut| message.contains(&format!("with {cut}:")));
        broken_rules
            .0
            .iter()
            .filter(|each| !lost_a_part(&each.path) && !rests_on_a_default(&each.message))
            .for_each(|each| problems.add(&each.path, &each.message));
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
    // kubectl reads YAML 1.1, where `no` is false and 0440 is octal.
    let options = serde_saphyr::options! { with_snippet: false, strict_booleans: false, legacy_octal_numbers: true };
    let mut reader = file;
    let documents: Result<Vec<Value>, _> = serde_saphyr::read_with_options(&mut reader, options).collect();
    let documents = documents.map_err(|error| whole_file(format_args!("is not valid YAML: {error}")))?;
    let objects = documents.into_iter().flat_map(listed_objects);
    Ok(objects.filter(|object| object.get("kind").is_some_and(|kind| kind == KIND)).collect())
}

/// `kubectl get -o yaml` wraps what it finds in a List.
fn listed_objects(mut document: Value) -> Vec<Value> {
    match document.get_mut("items") {
        Some(Value::Array(items)) => std::mem::take(items),
        _ => vec![document],
    }
}

/// The API server treats `field:` with no value as absent.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Serde stops at the first wrong type, so each one is noted and cut out before trying again. Also gives the
/// paths that were cut out.
fn read_leniently(mut value: Value, problems: &mut Problems) -> Option<(Document, Vec<String>)> {
    let mut cut = Vec::new();
    for _ in 0..MAX_TYPE_ERRORS {
        let mut note_unknown = |path: serde_ignored::Path<'_>| {
            problems.add(field_path(&path), "is not a known field; check its spelling and indentation");
        };
        match serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&value, &mut note_unknown)) {
            Ok(document) => return Some((document, cut)),
            Err(error) => {
                problems.add(error.path(), error.inner());
                cut.push(error.path().to_string());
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
            let placeholders = [Value::Object(Default::default()), "".into(), 0.into()];
            let next = placeholders.iter().position(|tried| tried == item).map_or(0, |tried| tried + 1);
            *item = placeholders.into_iter().cycle().nth(next)?;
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
