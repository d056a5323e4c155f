//! The first line of an HTTP/1.1 request.

/// A request that passed through a [`Relay`](crate::Relay).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// The HTTP method.
    pub method: String,
    /// The path, without the query.
    pub path: String,
    /// The query, without the `?`.
    pub query: String,
}

impl Request {
    /// Whether this opens a watch.
    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    /// Whether this lists a resource. A later page does not count, nor does a list of one name.
    pub fn begins_a_list_of(&self, plural: &str) -> bool {
        let is_partial =
            ["continue=", "fieldSelector=metadata.name"].map(|it| self.query.contains(it));
        self.path.rsplit('/').next() == Some(plural) && !self.is_watch() && is_partial == [false; 2]
    }

    pub(super) fn starting(bytes: &[u8]) -> Option<Self> {
        let line = str::from_utf8(bytes.split(|&byte| byte == b'\r').next()?).ok()?;
        let (method, target) = line.strip_suffix(" HTTP/1.1")?.split_once(' ')?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Some(Self { method: method.into(), path: path.into(), query: query.into() })
    }
}
