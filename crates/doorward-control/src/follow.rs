//! Keeps a copy of a small collection: a list, then a short watch, over and over.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use kube::core::WatchEvent;
use serde_json::Value;
use tokio::sync::watch;

use crate::api::{Api, ApiError, items, text};
use crate::home::Complaints;

/// A dead link looks like a quiet watch, so each one is short.
const WATCH: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

/// Objects by name, once they have been listed. An outage leaves the last ones standing.
pub(crate) type Copy = Option<BTreeMap<String, Arc<Value>>>;

/// What to follow.
pub(crate) struct Collection {
    /// Such as `/apis/doorward.dev/v1alpha1`.
    pub(crate) group_version: String,
    pub(crate) resource: &'static str,
    /// The one object of interest, if not all.
    pub(crate) name: Option<&'static str>,
}

/// Follows a collection for as long as somebody holds a receiver.
pub(crate) fn follow(api: Api, collection: Collection) -> watch::Receiver<Copy> {
    let (copy, receiver) = watch::channel(None);
    tokio::spawn(async move {
        let follower = Follower { api, collection, copy };
        tokio::select! {
            () = follower.run() => {}
            () = follower.copy.closed() => {}
        }
    });
    receiver
}

struct Follower {
    api: Api,
    collection: Collection,
    copy: watch::Sender<Copy>,
}

impl Follower {
    async fn run(&self) {
        let (complaints, resource) = (Complaints::default(), self.collection.resource);
        loop {
            let pause = tokio::time::sleep(RETRY);
            if let Err(error) = self.list_and_watch().await {
                complaints.warn(&format!("cannot follow {resource}"), &error);
            }
            pause.await;
        }
    }

    fn path(&self) -> String {
        let Collection { group_version, resource, name } = &self.collection;
        let selector = name.map(|name| format!("metadata.name%3D{name}")).unwrap_or_default();
        format!("{group_version}/{resource}?fieldSelector={selector}")
    }

    async fn list_and_watch(&self) -> Result<(), ApiError> {
        let list = match self.api.get(&self.path()).await {
            Ok(list) => list,
            Err(error) if self.is_not_installed(&error).await => {
                self.publish(&[]);
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        self.publish(items(&list, "/items"));
        let watch = self.watch(text(&list, "/metadata/resourceVersion"));
        let outcome = tokio::time::timeout(WATCH + 5 * RETRY, watch).await.unwrap_or(Ok(()));
        outcome
            .map_err(|error| ApiError::new(format!("watch {}", self.collection.resource), &error))
    }

    /// RBAC is checked first, so a kind whose CRD is missing may be forbidden instead of not found.
    async fn is_not_installed(&self, error: &ApiError) -> bool {
        (error.is_not_found() || error.is_forbidden())
            && matches!(self.api.find(&self.collection.group_version).await, Ok(None))
    }

    fn publish(&self, objects: &[Value]) {
        let listed = Some(objects.iter().cloned().map(by_name).collect());
        self.copy.send_if_modified(|copy| std::mem::replace(copy, listed) != *copy);
    }

    async fn watch(&self, version: &str) -> kube::Result<()> {
        let (path, seconds) = (self.path(), WATCH.as_secs());
        let uri = format!("{path}&watch=true&timeoutSeconds={seconds}&resourceVersion={version}");
        let request = http::Request::get(uri).body(Vec::new()).map_err(kube::Error::HttpError)?;
        let mut events = pin!(self.api.0.request_events::<Value>(request).await?);
        while let Some(event) = events.try_next().await? {
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => self
                    .copy
                    .send_modify(|copy| copy.get_or_insert_default().extend([by_name(object)])),
                WatchEvent::Deleted(object) => self.copy.send_modify(|copy| {
                    copy.get_or_insert_default().remove(text(&object, "/metadata/name"));
                }),
                WatchEvent::Bookmark(_) => {}
                WatchEvent::Error(status) if status.code == 410 => break,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            }
        }
        Ok(())
    }
}

fn by_name(mut object: Value) -> (String, Arc<Value>) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    (text(&object, "/metadata/name").to_owned(), Arc::new(object))
}
