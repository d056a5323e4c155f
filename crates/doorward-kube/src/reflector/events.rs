//! One watch, and its events.

use std::time::{Duration, Instant};

use doorward_json::decode_text;
use http::StatusCode;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::freshness::Watch;
use super::{CALL_TIMEOUT, Store};
use crate::client::{MAX_REPLY_BYTES, within};
use crate::endpoint::{decode_error, parse};
use crate::transport::{ConnectionId, connection_of};
use crate::{Endpoint, Error};

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// What a watch tells its observer, who may end it with an error.
pub(super) enum Progress {
    Opened(ConnectionId),
    Changed(Option<u64>),
    Bookmark(Option<u64>),
}

/// Applies events to `store` and advances `version`, until the server ends the watch.
pub(super) async fn follow(
    (endpoint, store): (&Endpoint, &impl Store),
    version: &mut String,
    length: Duration,
    mut observe: impl FnMut(Progress) -> Result<(), Error>,
) -> Result<Watch, Error> {
    let read = async {
        let requested = Instant::now();
        let response = endpoint.watch(version, length).await?;
        let (opened, connection) = (Instant::now(), connection_of(&response));
        observe(Progress::Opened(connection))?;
        let (mut body, mut line, mut last_change) = (response.into_body(), Vec::new(), None);
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(|error| Error::transport(&error))?.into_data();
            for piece in data.unwrap_or_default().split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    let progress = apply(&std::mem::take(&mut line), endpoint, store, version)?;
                    if matches!(progress, Progress::Changed(_)) {
                        last_change = Some(Instant::now());
                    }
                    observe(progress)?;
                } else if line.len() > MAX_REPLY_BYTES {
                    return Err(Error::decode("an endless watch event"));
                }
            }
        }
        if !line.is_empty() {
            return Err(Error::Transport("the watch ended within an event".to_owned()));
        }
        Ok(Watch { length, connection, requested, opened, last_change, ended: Instant::now() })
    };
    within(length + CALL_TIMEOUT, read).await
}

fn apply(
    line: &[u8],
    endpoint: &Endpoint,
    store: &impl Store,
    version: &mut String,
) -> Result<Progress, Error> {
    let line = decode_text(line);
    let event: Event<'_> = serde_json::from_str(&line).map_err(decode_error)?;
    let sent = event.object.get();
    let object = parse(sent)?;
    let reached = object.root().text_at(&["metadata", "resourceVersion"]).to_owned();
    match event.r#type {
        "ADDED" | "MODIFIED" => _ = store.insert(endpoint.verify(object)?, sent.len()),
        "DELETED" => store.remove(&object),
        "BOOKMARK" => {}
        _ => {
            let code = object.root().get("code").and_then(|code| code.as_i64());
            let code = code.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
            return Err(Error::status(code.unwrap_or(StatusCode::GONE), None, sent.as_bytes()));
        }
    }
    store.set_version(&reached);
    *version = reached;
    let progress = if event.r#type == "BOOKMARK" { Progress::Bookmark } else { Progress::Changed };
    Ok(progress(version.parse().ok()))
}
