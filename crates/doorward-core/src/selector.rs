//! Matches, checks and prints label selectors.

use std::fmt;

use doorward_json::Json;

use crate::names::{is_label_key, is_label_value};
use crate::spec::{LabelSelector, SelectorOperator, SelectorTerm};

impl LabelSelector {
    /// Whether the selector selects everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether the labels that `value_of` gives satisfy the selector.
    pub fn matches<'l>(&self, value_of: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.match_labels.iter().all(|(key, value)| value_of(key) == Some(value))
            && self.match_expressions.iter().all(|term| term.holds_for(value_of(&term.key)))
    }

    /// Whether the object's labels satisfy the selector.
    pub fn selects(&self, object: Json<'_>) -> bool {
        self.is_empty() || {
            let labels = object.at(&["metadata", "labels"]);
            self.matches(|key| labels?.get(key)?.as_str())
        }
    }

    /// Whether it can match something that has this label.
    pub fn allows(&self, key: &str, value: &str) -> bool {
        self.match_labels.get(key).is_none_or(|it| it == value)
            && self.match_expressions.iter().all(|it| it.key != key || it.holds_for(Some(value)))
    }

    /// The labels that it looks at.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let terms = self.match_expressions.iter().map(|term| &term.key);
        self.match_labels.keys().chain(terms).map(String::as_str)
    }

    /// The labels that must be there, each with the values of which it must have one. With none, any will do.
    pub(crate) fn required(&self) -> impl Iterator<Item = (&str, &[String])> {
        use SelectorOperator::{Exists, In};
        let terms = self.match_expressions.iter().filter(|it| matches!(it.operator, In | Exists));
        let labels = self.match_labels.iter().map(|(key, it)| (&**key, std::slice::from_ref(it)));
        labels.chain(terms.map(|term| (&*term.key, &term.values[..])))
    }

    /// Why the API server would refuse the selector.
    pub(crate) fn error(&self) -> Option<String> {
        let terms = &self.match_expressions;
        let mut values =
            self.match_labels.values().chain(terms.iter().flat_map(|term| &term.values));
        if let Some(key) = self.keys().find(|key| !is_label_key(key)) {
            return Some(format!("{key:?} is not a valid label key"));
        }
        if let Some(value) = values.find(|value| !is_label_value(value)) {
            return Some(format!("{value:?} is not a valid label value"));
        }
        let term = terms.iter().find(|term| term.takes_values() == term.values.is_empty())?;
        let amount = if term.takes_values() { "needs" } else { "takes no" };
        Some(format!("the operator {:?} {amount} `values`", term.operator))
    }
}

impl SelectorTerm {
    fn takes_values(&self) -> bool {
        matches!(self.operator, SelectorOperator::In | SelectorOperator::NotIn)
    }

    fn holds_for(&self, label: Option<&str>) -> bool {
        let listed = || label.is_some_and(|label| self.values.iter().any(|value| value == label));
        match self.operator {
            SelectorOperator::In => listed(),
            SelectorOperator::NotIn => !listed(),
            SelectorOperator::Exists => label.is_some(),
            SelectorOperator::DoesNotExist => label.is_none(),
        }
    }
}

/// The form of a `labelSelector` parameter. Valid keys and values need no escaping in it.
impl fmt::Display for LabelSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let terms = self.match_expressions.iter().map(|SelectorTerm { key, operator, values }| {
            match operator {
                SelectorOperator::In => format!("{key} in ({})", values.join(",")),
                SelectorOperator::NotIn => format!("{key} notin ({})", values.join(",")),
                SelectorOperator::Exists => key.clone(),
                SelectorOperator::DoesNotExist => format!("!{key}"),
            }
        });
        formatter.write_str(&labels.chain(terms).collect::<Vec<_>>().join(","))
    }
}
