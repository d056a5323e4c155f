//! The review by which an audit judges a stored object.

use doorward_json::{Document, Draft, Json, LimitError};
use doorward_schema::Kind;
use jiff::Timestamp;

use super::{Operation, Review};

impl Review {
    /// The creation of a stored object or, for an UPDATE, an update of it to itself. Nobody makes it.
    pub fn of_stored(
        kind: &Kind,
        stored: Json<'_>,
        operation: Operation,
        time: Timestamp,
    ) -> Result<Self, LimitError> {
        Self::around(kind, stored, operation, time).or_else(|error| {
            // In a review an object lies two levels down, and what is then too deep stays unparsed.
            let lowered = Document::parse_text(&format!("[[{stored}]]")).map_err(|_| error)?;
            let object = lowered.root().items_at(&[]).flat_map(|it| it.items_at(&[])).next();
            Self::around(kind, object.unwrap_or(stored), operation, time)
        })
    }

    fn around(
        kind: &Kind,
        stored: Json<'_>,
        operation: Operation,
        time: Timestamp,
    ) -> Result<Self, LimitError> {
        let (api_version, metadata) =
            (kind.api_version(), |key| stored.text_at(&["metadata", key]));
        // The items of a list may lack their type.
        let mut object = Draft::from(stored);
        if let Some(members) = object.members() {
            members.insert("apiVersion".into(), text(&api_version));
            members.insert("kind".into(), text(&kind.kind));
        }
        let named = |key, name| {
            map([("group", text(&kind.group)), ("version", text(&kind.version)), (key, text(name))])
        };
        let is_namespace = kind.group.is_empty() && kind.plural == "namespaces";
        let namespace = Some(metadata(if is_namespace { "name" } else { "namespace" }))
            .filter(|it| !it.is_empty());
        let is_update = operation == Operation::Update;
        let options = if is_update { "UpdateOptions" } else { "CreateOptions" };
        let request = [
            ("uid", text("00000000-0000-0000-0000-000000000000")),
            ("kind", named("kind", &kind.kind)),
            ("requestKind", named("kind", &kind.kind)),
            ("resource", named("resource", &kind.plural)),
            ("requestResource", named("resource", &kind.plural)),
            ("name", text(metadata("name"))),
            ("operation", text(operation.as_str())),
            ("userInfo", map([])),
            ("dryRun", Draft::Bool(false)),
            ("options", map([("apiVersion", text("meta.k8s.io/v1")), ("kind", text(options))])),
            ("oldObject", if is_update { object.clone() } else { Draft::Null }),
            ("object", object),
        ];
        let request =
            map(request.into_iter().chain(namespace.map(|name| ("namespace", text(name)))));
        Ok(Self { document: map([("request", request)]).freeze()?, operation, time })
    }
}

fn text(text: &str) -> Draft<'_> {
    Draft::String(text.into())
}

fn map<'a>(members: impl IntoIterator<Item = (&'a str, Draft<'a>)>) -> Draft<'a> {
    Draft::Object(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
}
