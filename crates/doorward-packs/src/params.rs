//! A pack's parameters: its defaults, overridden by a user's file.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_manifest::{Diagnostic, FieldPath, Manifest, Source, documents, nearest};
use serde_json::{Map, Value};

use crate::types::Type;

const TYPES: &str = "a type is boolean, integer, number, string, regex, choices such as `a | b`, or a \
    list or mapping of types";

pub(crate) struct Params<'p> {
    pack: &'p str,
    types: BTreeMap<String, Type>,
    pub(crate) values: Map<String, Value>,
}

impl<'p> Params<'p> {
    /// The defaults. A parameter that `declared` does not name has the type of its default.
    pub(crate) fn new(
        pack: &'p str,
        defaults: Option<&Arc<Source>>,
        declared: Option<&Arc<Source>>,
    ) -> Result<Self, Diagnostic> {
        let declared = declared.map(mapping).transpose()?.flatten();
        let mut types = BTreeMap::new();
        if let Some(defaults) = defaults.map(mapping).transpose()?.flatten() {
            for (name, default) in entries(&defaults) {
                let path = FieldPath::root().key(name);
                let found = match declared.as_ref().and_then(|it| Some((it, it.value().get(name)?)))
                {
                    Some((file, declaration)) => Type::declared(declaration).ok_or_else(|| {
                        file.error_at(&path, format!("this is no type for `{name}`"))
                            .with_help(TYPES)
                    }),
                    None => Type::of(default).ok_or_else(|| {
                        let message = format!("the default of `{name}` does not show its type");
                        defaults.error_at_key(&path, message).with_help("declare it in types.yaml")
                    }),
                };
                types.insert(name.clone(), found?);
            }
        }
        let mut params = Self { pack, types, values: Map::new() };
        if let Some(declared) = &declared {
            entries(declared).try_for_each(|(name, _)| params.type_of(declared, name).map(drop))?;
        }
        defaults.map(|defaults| params.set(defaults)).transpose()?;
        Ok(params)
    }

    /// Replaces each parameter that the file sets, whole. One that is null keeps its value.
    pub(crate) fn set(&mut self, file: &Arc<Source>) -> Result<(), Diagnostic> {
        let Some(file) = mapping(file)? else { return Ok(()) };
        for (name, value) in entries(&file) {
            let expected = self.type_of(&file, name)?;
            if value.is_null() {
                self.values.entry(name).or_insert(Value::Null);
            } else {
                let checked = expected.check(value, &FieldPath::root().key(name), &file);
                checked.map_err(|error| error.with_help(self.listing()))?;
                self.values.insert(name.clone(), value.clone());
            }
        }
        Ok(())
    }

    fn type_of(&self, file: &Manifest, name: &str) -> Result<&Type, Diagnostic> {
        self.types.get(name).ok_or_else(|| {
            let guess = nearest(name, self.types.keys().map(String::as_str))
                .map(|known| format!("; did you mean `{known}`?"))
                .unwrap_or_default();
            let message = format!("the pack {} has no parameter `{name}`{guess}", self.pack);
            file.error_at_key(&FieldPath::root().key(name), message).with_help(self.listing())
        })
    }

    fn listing(&self) -> String {
        if self.types.is_empty() {
            return "a pack's parameters are those in its params.yaml, and this one has none"
                .to_owned();
        }
        let each = self.types.iter().map(|(name, expected)| format!("`{name}` ({expected})"));
        format!("the parameters of {} are {}", self.pack, each.collect::<Vec<_>>().join(", "))
    }
}

/// The file's one document, unless it is empty.
fn mapping(file: &Arc<Source>) -> Result<Option<Manifest>, Diagnostic> {
    let mut documents = documents(file);
    let Some(first) = documents.next().transpose()? else { return Ok(None) };
    if let Some(second) = documents.next().transpose()? {
        return Err(second.error_at(&FieldPath::root(), "parameters are one YAML document"));
    }
    if !first.value().is_object() {
        return Err(first.error_at(&FieldPath::root(), "parameters are lines of `name: value`"));
    }
    Ok(Some(first))
}

fn entries(mapping: &Manifest) -> impl Iterator<Item = (&String, &Value)> {
    mapping.value().as_object().into_iter().flatten()
}
