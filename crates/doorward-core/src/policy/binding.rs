//! Compiled policy bindings.

use std::sync::Arc;

use serde::Deserialize;

use crate::cluster::Select;
use crate::spec::{ActionOverride, MatchResources, ValidationAction};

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
    /// What it leads to in some namespaces. The first that matches wins.
    pub overrides: Vec<ActionOverride>,
    /// How messages name the policy under this binding, such as `policy no-latest`.
    pub(crate) title: String,
    pub(crate) param_ref: Option<ParamRef>,
}

impl Binding {
    /// Its actions, and those of each override.
    pub fn action_lists(&self) -> impl Iterator<Item = &[ValidationAction]> {
        let overrides = self.overrides.iter().map(|it| &it.validation_actions[..]);
        [&self.actions[..]].into_iter().chain(overrides)
    }

    /// Whether a failed validation refuses the request in some namespace.
    pub fn may_deny(&self) -> bool {
        self.action_lists().any(|actions| actions.contains(&ValidationAction::Deny))
    }

    /// Whether a failed validation refuses the request in every namespace.
    pub fn always_denies(&self) -> bool {
        self.action_lists().all(|actions| actions.contains(&ValidationAction::Deny))
    }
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
