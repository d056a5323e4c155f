//! The JSON of `audit`, written one result at a time.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use doorward_core::{KindRef, ResultRecord};
use doorward_runtime::audit::Results;
use serde::Serialize;

use crate::terminal;

#[derive(Serialize)]
struct Listed<'r> {
    #[serde(flatten)]
    result: &'r ResultRecord,
    resource: Resource<'r>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Resource<'r> {
    api_version: &'r str,
    kind: &'r str,
    namespace: &'r str,
    name: &'r str,
}

pub fn write(out: &mut impl Write, results: &Results) -> Result<()> {
    write!(out, r#"{{"summary":{},"results":["#, terminal::json(&results.total())?)?;
    let mut separator = "";
    let mut write = |result: &ResultRecord, kind: &KindRef, namespace, name| {
        let resource =
            Resource { api_version: kind.api_version(), kind: kind.kind(), namespace, name };
        let line = terminal::json(&Listed { result, resource })?;
        anyhow::Ok(write!(out, "{}{line}", std::mem::replace(&mut separator, ","))?)
    };
    for unlisted in &results.unlisted {
        unlisted.results().try_for_each(|it| write(&it, &unlisted.kind, "", ""))?;
    }
    for (namespace, object) in results.listed() {
        object
            .results
            .iter()
            .map(Arc::as_ref)
            .try_for_each(|it| write(it, &object.kind, namespace, &object.name))?;
    }
    Ok(writeln!(out, "]}}")?)
}
