//! A streamed reply is stored whole when it ends. Clients that join every update would show it twice.

use a2a_wire::{Artifact, ArtifactUpdate, Part};
use ring::digest::{Context, SHA256};

/// The text that one stream has shown of the artifact that it last updated, as a digest.
#[derive(Default)]
pub struct Shown(Option<Box<(String, Context)>>);

impl Shown {
    pub fn start_with(&mut self, artifact: &Artifact) {
        let mut digest = Context::new(&SHA256);
        let is_text =
            artifact.parts.iter().all(|part| part.as_text().map(|text| digest.update(text.as_bytes())).is_some());
        self.0 = is_text.then(|| Box::new((artifact.artifact_id.clone(), digest)));
    }

    /// Turns a closing replacement that changes nothing into an empty last chunk.
    pub fn shorten_repeat(&mut self, update: &mut ArtifactUpdate) {
        let artifact = &mut update.artifact;
        let earlier = self.0.take().filter(|shown| shown.0 == artifact.artifact_id);
        let [part] = artifact.parts.as_mut_slice() else { return };
        let Some(text) = part.as_text().filter(|_| artifact.metadata.is_none() && part.metadata.is_none()) else {
            return;
        };
        match (earlier, update.append, update.last_chunk) {
            (Some(mut shown), true, false) => {
                shown.1.update(text.as_bytes());
                self.0 = Some(shown);
            }
            (_, false, false) => self.start_with(artifact),
            (Some(shown), false, true) => {
                if shown.1.finish().as_ref() == ring::digest::digest(&SHA256, text.as_bytes()).as_ref() {
                    (part.content, update.append) = (Part::text("").content, true);
                }
            }
            (_, true, _) | (None, false, true) => {}
        }
    }
}
