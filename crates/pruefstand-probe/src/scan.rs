//! Reviews a saved manifest. Nothing is started.

use std::path::Path;
use std::sync::Arc;

use pruefstand_core::event::{Job, Launch, Source};
use pruefstand_core::{Check, Coverage, Observation};

use crate::{Model, Recorder, Server, saved};

pub async fn scan(server: &Server, file: &Path, model: Option<&Model>, recorder: &Recorder) {
    let log = recorder.server(&server.name);
    log.observe(Observation::Subject(Box::new(server.subject(Job::Scan))));
    match saved::text(file) {
        Ok(text) => {
            let manifest = model.and_then(|_| pruefstand_core::Manifest::from_text(&text).ok());
            let observer = log.launch(None);
            observer(Observation::Launch(Box::new(Launch { label: file.display().to_string(), ..Launch::default() })));
            observer(Observation::Source(Source { text }));
            if let Some((model, manifest)) = model.zip(manifest) {
                model.review(&[Arc::new(manifest)], &log).await;
            }
        }
        Err(why) => log.observe(Observation::Coverage(Coverage::failed(Check::Manifest, why))),
    }
    log.observe(Observation::Finished);
}
