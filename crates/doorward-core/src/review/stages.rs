//! What the API server does to an offline request's objects before each phase of admission.

use doorward_json::{Document, Draft, Json, LimitError};
use doorward_schema::Catalog;
use serde_json::{Map, Value};

use super::{OfflineError, Operation, Review, ReviewError};

/// Whether objects from files get what an API server would give them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Defaults {
    /// They are defaulted, pruned and normalized.
    Applied,
    /// They are only put in a namespace, and lose their null fields.
    #[default]
    AsWritten,
}

/// A review that no API server has sent.
#[derive(Clone)]
pub struct OfflineReview {
    /// What mutation sees.
    pub review: Review,
    /// `None` if the objects are taken as they are.
    pub(super) defaulted: Option<Defaulted>,
}

#[derive(Clone)]
pub(super) struct Defaulted {
    /// The review's object, in the form that can be changed.
    pub(super) object: Value,
    pub(super) catalog: Catalog,
    /// When the request is made.
    pub(super) time: Option<String>,
}

impl From<Review> for OfflineReview {
    fn from(review: Review) -> Self {
        Self { review, defaulted: None }
    }
}

impl OfflineReview {
    /// What validation sees, given the object that mutation made, if it made one.
    pub fn for_validation(self, mutated: Option<Json<'_>>) -> Result<Review, OfflineError> {
        let Some(Defaulted { object, catalog, time }) = self.defaulted else {
            return Ok(match mutated {
                Some(object) => self.review.with_object(object, false)?,
                None => self.review,
            });
        };
        let Value::Object(mut members) = mutated.map_or(object, Json::to_value) else {
            return Ok(self.review);
        };
        if mutated.is_some() {
            catalog.apply_defaults(&mut members);
        }
        let request = self.review.request();
        match request.old_object.to_value() {
            Value::Object(old) => {
                catalog.prepare_for_update(&mut members, &old, request.subresource)
            }
            _ if request.subresource.is_empty() => create(&catalog, &mut members, time),
            _ => {}
        }
        let object = Document::from_value(&members.into()).map_err(ReviewError::from)?;
        Ok(self.review.with_object(object.root(), true)?)
    }
}

fn create(catalog: &Catalog, object: &mut Map<String, Value>, time: Option<String>) {
    catalog.prepare_for_create(object);
    if let (Some(time), Some(Value::Object(metadata))) = (time, object.get_mut("metadata")) {
        metadata.insert("creationTimestamp".into(), time.into());
    }
}

impl Review {
    /// The same review of another object. A generated name is in the request by the time of validation.
    fn with_object(&self, object: Json<'_>, adds_name: bool) -> Result<Self, LimitError> {
        let mut review = Draft::from(self.document.root());
        if let Some(request) = review.members().and_then(|it| it.get_mut("request")?.members()) {
            request.insert("object".into(), object.into());
            if let Some(name) = object
                .at(&["metadata", "name"])
                .filter(|_| adds_name && self.operation == Operation::Create)
            {
                request.entry("name".into()).or_insert(name.into());
            }
        }
        Ok(Self { document: review.freeze()?, ..*self })
    }
}
