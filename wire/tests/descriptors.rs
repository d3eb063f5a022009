//! Checks the hand-written protobuf table against `a2a.proto`, as the A2A project's own crate ships it.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing)]

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use a2a_wire::protobuf::{Kind, Type, schema};
use protox::prost_reflect::{self as official, DescriptorPool, FieldDescriptor, MessageDescriptor};
use serde_json::Value;

/// Official fields that the table may leave out, since the sidecar neither reads nor writes them.
const UNUSED: &[&str] = &[
    "AgentCardSignature.header",
    "AgentSkill.securityRequirements",
    "CancelTaskRequest.metadata",
    "SendMessageConfiguration.acceptedOutputModes",
    "SendMessageRequest.metadata",
];

fn official_descriptors() -> DescriptorPool {
    let output = Command::new(env!("CARGO")).args(["metadata", "--format-version=1", "--locked"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "a2a-pb").unwrap();
    let folder = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("proto");
    protox::Compiler::new([folder]).unwrap().open_file("a2a.proto").unwrap().descriptor_pool()
}

#[derive(Default)]
struct Comparison {
    left_out: BTreeSet<String>,
}

impl Comparison {
    fn message(&mut self, ours: &Type, theirs: &MessageDescriptor) {
        for field in theirs.fields() {
            match ours.0.iter().find(|(number, ..)| *number == field.number()) {
                Some((_, name, kind)) => {
                    assert_eq!(*name, field.json_name(), "{}", field.full_name());
                    self.field(kind, &field);
                }
                None => drop(self.left_out.insert(format!("{}.{}", theirs.name(), field.json_name()))),
            }
        }
    }

    fn field(&mut self, ours: &Kind, theirs: &FieldDescriptor) {
        let scalar_with_presence = theirs.supports_presence() && theirs.kind().as_message().is_none();
        let shape = (matches!(ours, Kind::List(_)), matches!(ours, Kind::Map(_)));
        assert_eq!(shape, (theirs.is_list(), theirs.is_map()), "{}", theirs.full_name());
        // A boolean that is only read means the same absent as false.
        assert!(
            matches!(ours, Kind::Optional(_)) == scalar_with_presence || theirs.json_name() == "includeArtifacts",
            "{}",
            theirs.full_name()
        );
        match ours {
            Kind::Map(value) => self.value(value, &theirs.kind().as_message().unwrap().map_entry_value_field()),
            Kind::List(value) | Kind::Optional(value) => self.value(value, theirs),
            value => self.value(value, theirs),
        }
    }

    fn value(&mut self, ours: &Kind, theirs: &FieldDescriptor) {
        let name = theirs.full_name();
        match (ours, theirs.kind()) {
            (Kind::String, official::Kind::String)
            | (Kind::Bytes, official::Kind::Bytes)
            | (Kind::Bool, official::Kind::Bool)
            | (Kind::Int, official::Kind::Int32) => {}
            (Kind::Enum(names), official::Kind::Enum(values)) => {
                let theirs: Vec<_> =
                    values.values().skip(1).map(|each| (each.number(), each.name().to_owned())).collect();
                assert_eq!((1..).zip(names.iter().map(ToString::to_string)).collect::<Vec<_>>(), theirs, "{name}");
            }
            (Kind::Timestamp, official::Kind::Message(it)) => assert_eq!(it.full_name(), "google.protobuf.Timestamp"),
            (Kind::Struct, official::Kind::Message(it)) => assert_eq!(it.full_name(), "google.protobuf.Struct"),
            (Kind::Value, official::Kind::Message(it)) => assert_eq!(it.full_name(), "google.protobuf.Value"),
            (Kind::Message(ours), official::Kind::Message(theirs)) => self.whole(ours, &theirs),
            (_, kind) => panic!("{name} is {kind:?}"),
        }
    }

    fn whole(&mut self, ours: &Type, theirs: &MessageDescriptor) {
        for (number, name, _) in ours.0 {
            assert!(theirs.get_field(*number).is_some(), "{} has no field {number} ({name})", theirs.name());
        }
        self.message(ours, theirs);
    }
}

#[test]
fn the_table_agrees_with_the_official_descriptors() {
    let pool = official_descriptors();
    let official = |name: &str| pool.get_message_by_name(&format!("lf.a2a.v1.{name}")).unwrap();
    let mut comparison = Comparison::default();
    for (ours, name) in [
        (&schema::SEND_REQUEST, "SendMessageRequest"),
        (&schema::GET_TASK_REQUEST, "GetTaskRequest"),
        (&schema::TASK_REQUEST, "CancelTaskRequest"),
        (&schema::TASK_REQUEST, "SubscribeToTaskRequest"),
        (&schema::LIST_TASKS_REQUEST, "ListTasksRequest"),
        (&schema::PUSH_CONFIG, "TaskPushNotificationConfig"),
        (&schema::PUSH_CONFIG_REQUEST, "GetTaskPushNotificationConfigRequest"),
        (&schema::PUSH_CONFIG_REQUEST, "DeleteTaskPushNotificationConfigRequest"),
        (&schema::LIST_PUSH_CONFIGS_REQUEST, "ListTaskPushNotificationConfigsRequest"),
        (&schema::CARD_REQUEST, "GetExtendedAgentCardRequest"),
        (&schema::TASK, "Task"),
        (&schema::STREAM_ITEM, "StreamResponse"),
        (&schema::TASK_PAGE, "ListTasksResponse"),
        (&schema::PUSH_CONFIG_PAGE, "ListTaskPushNotificationConfigsResponse"),
        (&schema::AGENT_CARD, "AgentCard"),
    ] {
        comparison.whole(ours, &official(name));
    }
    // Only its first two fields are written as this type.
    comparison.message(&schema::STREAM_ITEM, &official("SendMessageResponse"));
    let missing: Vec<_> = comparison.left_out.iter().filter(|field| !UNUSED.contains(&field.as_str())).collect();
    assert!(missing.is_empty(), "the table lacks {missing:?}");
}
