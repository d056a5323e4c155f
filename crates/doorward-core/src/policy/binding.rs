//! Compiled policy bindings.

use std::sync::Arc;

use serde::Deserialize;

use crate::cluster::Select;
use crate::spec::{MatchResources, ValidationAction};

/// A compiled binding. A format that has no bindings gives each policy a nameless one.
#[derive(Debug, Default)]
pub struct Binding {
    /// The binding's name, which is empty if the policy implies it.
    pub name: Arc<str>,
    /// Tells bindings of different formats apart in a webhook's path, such as `vap`.
    pub tag: &'static str,
    /// How it narrows the policy's `matchConstraints`.
    pub resources: MatchResources,
    /// What a failed validation leads to.
    pub actions: Vec<ValidationAction>,
    /// How messages name the policy under this binding, such as `policy no-latest`.
    pub(crate) title: String,
    pub(crate) param_ref: Option<ParamRef>,
}

#[derive(Debug)]
pub(crate) struct ParamRef {
    /// Empty for the namespace of the request.
    pub(crate) namespace: String,
    pub(crate) select: Select<'static>,
    pub(crate) not_found: NotFoundAction,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub(crate) enum NotFoundAction {
    Allow,
    #[default]
    Deny,
}
