//! Paged lists.

use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use doorward_json::{Document, decode_text};
use kube::core::ListMeta;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Endpoint, METADATA_LIST, decode_error, escape, parse};
use crate::backoff::Retries;
use crate::client::{MAX_REPLY_BYTES, within};
use crate::{Error, read_body};

/// Lists are paged, so that a large kind is never in memory twice. An object can take megabytes, so
/// the first page is short, and each later one is sized by the one before.
pub(super) const FIRST_PAGE_OBJECTS: usize = 50;
const MAX_PAGE_OBJECTS: usize = 500;
const PAGE_BYTES: usize = 4 << 20;

/// Large objects can follow small ones. A page that passes this is asked for again, shorter.
const MAX_PAGE_BYTES: usize = 64 << 20;

/// How often a patient list asks for a page that is shed. Little is lost by giving up on the first.
const FIRST_PAGE_ATTEMPTS: u32 = 3;
const PAGE_ATTEMPTS: u32 = 20;

#[derive(Deserialize)]
struct Page<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Endpoint {
    /// Folds every object of a consistent list into `state`, and returns that with the list's version.
    /// `add` also gets the size of each as it was sent.
    pub async fn list<S: Send + 'static>(
        &self,
        namespace: &str,
        selector: &str,
        mut state: S,
        add: fn(&mut S, Document, usize),
    ) -> Result<(S, String), Error> {
        let list =
            format!("{}labelSelector={}", self.query(namespace, self.name), escape(selector));
        let mut resume = String::new();
        loop {
            let path = format!("{list}{resume}");
            let attempts = if resume.is_empty() { FIRST_PAGE_ATTEMPTS } else { PAGE_ATTEMPTS };
            let body = match self.page_timeout {
                Some(limit) => {
                    Retries::attempts(attempts)
                        .run(|| within(limit, self.page(&path)), drop)
                        .await?
                }
                None => self.page(&path).await?,
            };
            let endpoint = self.clone();
            let read_page = move || {
                let text = decode_text(&body);
                let Page { metadata, items } = serde_json::from_str(&text).map_err(decode_error)?;
                let items = items.unwrap_or_default();
                for item in &items {
                    add(&mut state, endpoint.verify(parse(item.get())?)?, item.get().len());
                }
                Ok::<_, Error>((state, metadata, next_page_objects(items.len(), body.len())))
            };
            let (metadata, page_objects);
            (state, metadata, page_objects) =
                tokio::task::spawn_blocking(read_page).await.map_err(Error::decode)??;
            let Some(token) = metadata.continue_.filter(|token| !token.is_empty()) else {
                return Ok((state, metadata.resource_version.unwrap_or_default()));
            };
            self.page_objects.store(page_objects, Relaxed);
            resume = format!("&continue={}", escape(&token));
        }
    }

    async fn page(&self, list: &str) -> Result<Bytes, Error> {
        loop {
            let objects = self.page_objects.load(Relaxed);
            let path = format!("{list}&limit={objects}");
            let body = self.open(&path, self.accept(METADATA_LIST)).await?.into_body();
            if objects <= 1 {
                return read_body(body, MAX_REPLY_BYTES).await;
            }
            match read_body(body, MAX_PAGE_BYTES).await {
                Err(Error::TooLarge) => self.page_objects.store(objects.div_ceil(16), Relaxed),
                page => return page,
            }
        }
    }
}

fn next_page_objects(objects: usize, bytes: usize) -> usize {
    PAGE_BYTES.checked_div(bytes / objects.max(1)).unwrap_or(usize::MAX).clamp(1, MAX_PAGE_OBJECTS)
}

#[cfg(test)]
mod tests {
    use super::next_page_objects;

    #[test]
    fn a_page_of_large_objects_is_short() {
        assert_eq!(next_page_objects(50, 50 << 10), 500);
        assert_eq!(next_page_objects(50, 50 << 20), 4);
        assert_eq!(next_page_objects(1, 9 << 20), 1);
        assert_eq!(next_page_objects(0, 100), 500);
    }
}
