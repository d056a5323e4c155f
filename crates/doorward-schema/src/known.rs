//! What a schema tells of a field's value, for expressions that must not fail on it.

use doorward_cel::{KnownField, ValueType};
use doorward_json::Json;

use crate::Schema;
use crate::scalar::Scalar;
use crate::types::{Others, Type};

impl Schema {
    /// What every object that Go has encoded has at a path. Any step into a list stands for its items.
    pub fn known_field(&self, path: &[String]) -> KnownField {
        let root = (&self.0.root, KnownField::default());
        let found =
            path.iter().try_fold(root, |(ty, _), step| match self.0.definitions.resolve(ty).1 {
                Type::List(list) => Some((list.item(), KnownField::default())),
                Type::Map(map) => match (map.fields.get(step.as_str()), &map.others) {
                    (Some(field), _) => {
                        let is_null = field.unset.as_ref().map(|unset| Json::is_null(unset.root()));
                        let (is_present, is_nullable) =
                            (is_null == Some(false), is_null == Some(true));
                        Some((
                            &field.ty,
                            KnownField { is_present, is_nullable, ..KnownField::default() },
                        ))
                    }
                    (None, Others::Typed(ty)) => {
                        let is_nullable = !matches!(**ty, Type::Scalar(Scalar::String));
                        Some((&**ty, KnownField { is_nullable, ..KnownField::default() }))
                    }
                    (None, _) => None,
                },
                _ => None,
            });
        let Some((ty, known)) = found else { return KnownField::default() };
        let ty = match self.0.definitions.resolve(ty).1 {
            Type::Scalar(Scalar::Bool) => Some(ValueType::Bool),
            Type::Scalar(Scalar::Int32 | Scalar::Int64) => Some(ValueType::Number),
            Type::Scalar(Scalar::String | Scalar::Quantity) => Some(ValueType::String),
            Type::List(_) => Some(ValueType::List),
            Type::Map(map) if !matches!(map.others, Others::Free) => Some(ValueType::Map),
            _ => None,
        };
        KnownField { ty, ..known }
    }
}
