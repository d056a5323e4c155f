//! Watches, and the reads that tell how far one should have come.

use std::time::{Duration, Instant};

use doorward_json::decode_text;
use http::Response;
use kube::client::Body;

use super::{Endpoint, METADATA, METADATA_LIST, escape, parse};
use crate::client::MAX_REPLY_BYTES;
use crate::reflector::Sample;
use crate::transport::connection_of;
use crate::{Error, read_body};

impl Endpoint {
    pub(crate) async fn watch(
        &self,
        version: &str,
        length: Duration,
    ) -> Result<Response<Body>, Error> {
        let (start, labels) = (self.query("", self.name.as_deref()), escape(&self.labels));
        self.open_watch(format!("{start}labelSelector={labels}&"), version, length).await
    }

    /// The cluster's version, by a read that must go through to etcd.
    pub(crate) async fn heartbeat(&self) -> Result<Sample, Error> {
        self.sample("limit=1").await
    }

    /// The version of the last change to the kind that the API server's own watch cache has seen, or a
    /// later one.
    pub(crate) async fn kind_version(&self) -> Result<Sample, Error> {
        self.sample("limit=1&resourceVersion=0").await
    }

    /// No API tells this, but a watch from the first version does. A watch cache refuses it in words of
    /// its own. etcd refuses it in others, or serves it to its end.
    pub(crate) async fn has_watch_cache(&self) -> Result<bool, Error> {
        let (length, began) = (Duration::from_secs(1), Instant::now());
        let events = self.open_watch(self.one_name(), "1", length).await?.into_body();
        let events = read_body(events, MAX_REPLY_BYTES).await?;
        let events = decode_text(&events);
        if events.contains("too old resource version") {
            Ok(true)
        } else if events.contains("is too old")
            || !events.contains("\"ERROR\"") && began.elapsed() >= length
        {
            Ok(false)
        } else {
            Err(Error::CannotResume("it ended early"))
        }
    }

    /// A query whose cost depends neither on how many objects there are, nor on their size.
    fn one_name(&self) -> String {
        self.query("default", self.name.as_deref().or(Some("doorward-heartbeat")))
    }

    async fn sample(&self, parameters: &str) -> Result<Sample, Error> {
        let sent = Instant::now();
        let response = self.open(&(self.one_name() + parameters), METADATA_LIST).await?;
        let connection = connection_of(&response);
        let list = parse(&decode_text(&read_body(response.into_body(), MAX_REPLY_BYTES).await?))?;
        let version = list.root().text_at(&["metadata", "resourceVersion"]).parse().ok();
        Ok(Sample { sent, version, connection })
    }

    async fn open_watch(
        &self,
        query: String,
        version: &str,
        length: Duration,
    ) -> Result<Response<Body>, Error> {
        let (version, seconds) = (escape(version), length.as_secs());
        let path = format!(
            "{query}watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={version}"
        );
        Self { client: self.client.for_watch(), ..self.clone() }
            .open(&path, self.accept(METADATA))
            .await
    }
}
