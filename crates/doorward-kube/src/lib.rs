//! The one Kubernetes client: requests, backoff, discovery, OpenAPI, list and watch, leader election.
//!
//! Replies are read with `doorward-json`, since the API server serves bytes and depths that serde_json's
//! parser refuses. No failure is ever taken for "not found".

mod backoff;
mod client;
mod discovery;
mod endpoint;
mod error;
mod leader;
mod objects;
mod reflector;
mod throttle;
mod transport;

pub use backoff::{Backoff, jittered, patiently};
pub use client::{Client, read_body};
pub use discovery::{Discovery, api_path};
pub use endpoint::{Endpoint, Page, Pager};
pub use error::{Error, RequestError};
pub use leader::{Election, LeaderElector, Term};
pub use objects::Mode;
pub use reflector::{
    CheckedObjects, Freshness, Listed, Objects, Reflector, Store, reflect_checked_objects,
    reflect_objects, request_check,
};
pub use transport::ConnectError;
