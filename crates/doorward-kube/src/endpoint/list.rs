//! Paged lists.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use doorward_json::{Document, decode_text};
use kube::core::ListMeta;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::spawn_blocking;

use super::{Endpoint, METADATA_LIST, decode_error, escape, parse};
use crate::backoff::Retries;
use crate::client::{MAX_REPLY_BYTES, within};
use crate::{Error, read_body};

/// Lists are paged, so that a large kind is never in memory twice. An object can take megabytes, so
/// the first page is short, and each later one is sized by the one before.
pub(super) const FIRST_PAGE_OBJECTS: usize = 50;
const PAGE_BYTES: usize = 4 << 20;

/// etcd counts all the remaining objects for each page, so a very large kind needs longer pages, or
/// its list takes quadratic time and is compacted away.
const MAX_PAGE_OBJECTS: RangeInclusive<usize> = 500..=10_000;
const PAGES_OF_A_LARGE_KIND: usize = 50;

/// Large objects can follow small ones. A page that passes this is asked for again, shorter.
const MAX_PAGE_BYTES: usize = 64 << 20;

/// How often a patient list asks for a page that is shed. Little is lost by giving up on the first.
const FIRST_PAGE_ATTEMPTS: u32 = 3;
const PAGE_ATTEMPTS: u32 = 20;

#[derive(Deserialize)]
struct Reply<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Reads a list one page at a time.
pub struct Pager {
    endpoint: Endpoint,
    list: String,
    /// The parameter for the next page, which is empty for the first. `None` after the last.
    resume: Option<String>,
    is_consistent: bool,
}

/// Some objects of a list, which are not parsed yet.
pub struct Page {
    endpoint: Endpoint,
    text: String,
    items: Vec<Range<usize>>,
    metadata: ListMeta,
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
        let (mut pager, mut version) =
            (Pager { is_consistent: true, ..self.pages(namespace, selector) }, None);
        while let Some(page) = pager.next().await? {
            version.clone_from(&page.metadata.resource_version);
            let fold = move || {
                for (object, range) in page.objects().zip(&page.items) {
                    add(&mut state, object?, range.len());
                }
                Ok::<_, Error>(state)
            };
            state = spawn_blocking(fold).await.map_err(Error::decode)??;
        }
        Ok((state, version.unwrap_or_default()))
    }

    /// A list that goes on from a later version if its own is compacted away. So a slow reader sees each
    /// object once, and always gets to the end.
    pub fn pages(&self, namespace: &str, selector: &str) -> Pager {
        let list = format!(
            "{}labelSelector={}",
            self.query(namespace, self.name.as_deref()),
            escape(selector)
        );
        Pager { endpoint: self.clone(), list, resume: Some(String::new()), is_consistent: false }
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

impl Pager {
    /// The next page, or `None` after the last.
    pub async fn next(&mut self) -> Result<Option<Page>, Error> {
        let Some(resume) = self.resume.take() else { return Ok(None) };
        let body = match self.read(&resume).await {
            Err(Error::Status { resume: Some(token), .. }) if !self.is_consistent => {
                self.read(&continuing(&token)).await
            }
            body => body,
        };
        let (endpoint, body) = (self.endpoint.clone(), body?);
        let page =
            spawn_blocking(move || Page::split(endpoint, &body)).await.map_err(Error::decode)??;
        self.resume =
            page.metadata.continue_.as_deref().filter(|it| !it.is_empty()).map(continuing);
        if self.resume.is_some() {
            let remaining = page.remaining().unwrap_or_default();
            let objects = next_page_objects(page.items.len(), page.text.len(), remaining);
            self.endpoint.page_objects.store(objects, Relaxed);
        }
        Ok(Some(page))
    }

    async fn read(&self, resume: &str) -> Result<Bytes, Error> {
        let (endpoint, path) = (&self.endpoint, format!("{}{resume}", self.list));
        let attempts = if resume.is_empty() { FIRST_PAGE_ATTEMPTS } else { PAGE_ATTEMPTS };
        match endpoint.page_timeout {
            Some(limit) => {
                Retries::attempts(attempts).run(|| within(limit, endpoint.page(&path)), drop).await
            }
            None => endpoint.page(&path).await,
        }
    }
}

fn continuing(token: &str) -> String {
    format!("&continue={}", escape(token))
}

impl Page {
    fn split(endpoint: Endpoint, body: &[u8]) -> Result<Self, Error> {
        let text = decode_text(body).into_owned();
        let Reply { metadata, items } = serde_json::from_str(&text).map_err(decode_error)?;
        let range = |item: &RawValue| {
            let start = item.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + item.get().len()
        };
        let items = items.into_iter().flatten().map(range).collect();
        Ok(Self { endpoint, text, items, metadata })
    }

    /// Parses its objects, one at a time.
    pub fn objects(&self) -> impl ExactSizeIterator<Item = Result<Document, Error>> {
        let text = |range: &Range<usize>| self.text.get(range.clone()).unwrap_or_default();
        self.items.iter().map(move |range| self.endpoint.verify(parse(text(range))?))
    }

    /// How many objects the later pages have, if the API server says.
    pub fn remaining(&self) -> Option<usize> {
        self.metadata.remaining_item_count?.try_into().ok()
    }
}

fn next_page_objects(objects: usize, bytes: usize, remaining: usize) -> usize {
    let (least, most) = MAX_PAGE_OBJECTS.into_inner();
    let limit = (remaining / PAGES_OF_A_LARGE_KIND).clamp(least, most);
    PAGE_BYTES.checked_div(bytes / objects.max(1)).unwrap_or(usize::MAX).clamp(1, limit)
}

#[cfg(test)]
mod tests {
    use super::next_page_objects;

    #[test]
    fn a_page_of_large_objects_is_short() {
        assert_eq!(next_page_objects(50, 50 << 10, 2000), 500);
        assert_eq!(next_page_objects(50, 50 << 20, 2000), 4);
        assert_eq!(next_page_objects(1, 9 << 20, 2000), 1);
        assert_eq!(next_page_objects(0, 100, 0), 500);
    }

    #[test]
    fn a_very_large_kind_has_longer_pages_of_no_more_bytes() {
        assert_eq!(next_page_objects(50, 50 << 10, 100_000), 2000);
        assert_eq!(next_page_objects(50, 50 << 10, 1_000_000), 4096);
    }
}
