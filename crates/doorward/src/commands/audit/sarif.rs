//! An audit's results as SARIF. An object from a file has its line; one from a cluster has a made-up path.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use doorward_manifest::Manifest;
use doorward_runtime::audit::Results;
use doorward_runtime::{SourcePaths, files};

use super::text::{message, subject};
use crate::ci::{Annotation, sarif};

pub fn write(out: &mut impl Write, results: &Results, paths: &SourcePaths) -> Result<()> {
    // The state keeps no positions, so its files are read again.
    let sources = [&paths.policies[..], &paths.state].concat();
    let key = |it: &Manifest| {
        ["/kind", "/metadata/namespace", "/metadata/name"].map(|key| it.text(key).to_owned())
    };
    let written: HashMap<_, _> = files::objects(&sources)
        .flatten()
        .map(|it| (key(&it), it.with_value(Default::default())))
        .collect();
    let mut annotations = Vec::new();
    for unlisted in &results.unlisted {
        let place = format!("cluster/{}", unlisted.kind.api_version());
        annotations.extend(
            unlisted
                .results()
                .map(|it| Annotation::of_result(&it, message(&it), place.clone(), None)),
        );
    }
    for (namespace, object) in results.listed() {
        let find = |namespace: &str| {
            written.get(&[object.kind.kind(), namespace, &object.name].map(str::to_owned))
        };
        let manifest = find(namespace).or_else(|| find(""));
        let made_up = || {
            ["cluster", namespace, object.kind.kind(), &object.name].join("/").replace("//", "/")
        };
        annotations.extend(object.results.iter().filter(|it| it.result != "skip").map(|result| {
            let line = manifest
                .and_then(|it| it.line_of(&result.field.as_deref().unwrap_or_default().into()));
            let text = format!("{}: {}", subject(namespace, object), message(result));
            Annotation::of_result(
                result,
                text,
                manifest.map_or_else(made_up, |it| it.file().to_owned()),
                line,
            )
        }));
    }
    sarif::write(out, &annotations)
}
