//! Kubernetes' `Status`.

use std::fmt;

use serde::Serialize;

use crate::kind::qualified;
use crate::{Request, Resource};

/// Why a request is refused, in the form that the API server passes on to its client.
#[derive(Debug, Serialize)]
pub struct Status {
    /// Always `Failure`.
    pub status: &'static str,
    /// All that is wrong, in one line.
    pub message: String,
    /// The machine-readable reason.
    pub reason: &'static str,
    /// The HTTP code.
    pub code: u16,
    /// The causes, or when to try again.
    pub details: Details,
}

/// The `details` of a [`Status`]: the object, and why it is refused.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    #[serde(skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    kind: String,
    /// One for each broken rule.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// Makes kubectl, Helm and client-go try again by themselves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
}

/// One broken rule.
#[derive(Debug, Serialize)]
pub struct Cause {
    /// The machine-readable reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    /// What is wrong. It names the policy, since kubectl prints a 422's causes and hides its message.
    pub message: String,
    /// The invalid field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl Status {
    /// The answer to an outage, which clients retry.
    pub fn unavailable(message: String) -> Self {
        let details = Details { retry_after_seconds: Some(1), ..Details::default() };
        Self::new(("ServiceUnavailable", 503), message, details)
    }

    /// The answer to a fault, which clients do not retry.
    pub fn internal_error(message: String) -> Self {
        Self::new(("InternalError", 500), message, Details::default())
    }

    /// The API server's own answer to the creation of an object whose name is taken.
    pub fn already_exists(request: &Request<'_>) -> Self {
        let (Resource { group, resource, .. }, name) = (request.resource, request.display_name());
        let message = format!("{} {name:?} already exists", qualified(resource, group));
        Self::new(("AlreadyExists", 409), message, Details::of([name, group, resource], Vec::new()))
    }

    /// A failure with this reason and code.
    pub fn new((reason, code): (&'static str, u16), message: String, details: Details) -> Self {
        Self { status: "Failure", message, reason, code, details }
    }
}

impl Details {
    /// The details of a refusal of the object with this name, group and kind.
    pub fn of(name_group_kind: [&str; 3], causes: Vec<Cause>) -> Self {
        let [name, group, kind] = name_group_kind.map(str::to_owned);
        Self { name, group, kind, causes, retry_after_seconds: None }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.field.iter().try_for_each(|field| write!(formatter, "{field}: "))?;
        formatter.write_str(&self.message)
    }
}
