//! Turns each `A2AAgent` into a running A2A server.
//!
//! A reconcile has five stages: read, validate, [`build`], apply and report ([`status`]). Validate and build
//! need no cluster, so a manifest can be rendered offline:
//!
//! ```
//! let yaml = "{apiVersion: a2a-operator.dev/v1alpha1, kind: A2AAgent, metadata: {name: echo},
//!   spec: {agent: {image: 'echo:1'}, auth: [{none: {}}]}}";
//! let manifest = a2a_spec::Manifest::parse(yaml.as_bytes())?;
//! let children = a2a_operator::build::children(&manifest, &a2a_operator::Settings::default())?;
//! assert!(children.iter().any(|child| child.object["kind"] == "Deployment"));
//! # Ok::<(), a2a_spec::Problems>(())
//! ```

pub mod build;
pub mod controller;
pub mod leader;
pub mod metrics;
pub mod names;
pub mod publish;
pub mod resource;
pub mod schema;
mod settings;
mod shallow;
pub mod status;

pub use resource::A2AAgent;
pub use settings::Settings;
