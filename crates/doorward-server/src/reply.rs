//! HTTP replies.

use std::fmt::Display;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use http_body_util::Full;

pub(crate) type Reply = Response<Full<Bytes>>;

pub(crate) fn ok(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    with_header(Response::new(Full::new(body.into())), header::CONTENT_TYPE, content_type)
}

pub(crate) fn text(code: StatusCode, message: impl Display) -> Reply {
    let mut reply = ok("text/plain; charset=utf-8", format!("{message}\n"));
    *reply.status_mut() = code;
    if code == StatusCode::SERVICE_UNAVAILABLE {
        with_header(reply, header::RETRY_AFTER, "1")
    } else {
        reply
    }
}

pub(crate) fn with_header(mut reply: Reply, name: HeaderName, value: &'static str) -> Reply {
    reply.headers_mut().insert(name, HeaderValue::from_static(value));
    reply
}
