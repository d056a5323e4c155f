//! Scalar, list, map and struct literals.

use cel::common::ast::{EntryExpr, ListExpr, LiteralValue, MapExpr, StructExpr};

use super::{Ast, Compiled, Compiler, Typed};
use crate::node::{Constant, Element, MapLiteral, Node};
use crate::types::Type;

pub(super) fn scalar(literal: &LiteralValue) -> Typed {
    let (constant, ty) = match literal {
        LiteralValue::Null => (Constant::Null, Type::Null),
        LiteralValue::Boolean(value) => (Constant::Bool(*value.inner()), Type::Bool),
        LiteralValue::Int(value) => (Constant::Int(*value.inner()), Type::Int),
        LiteralValue::UInt(value) => (Constant::Uint(*value.inner()), Type::Uint),
        LiteralValue::Double(value) => (Constant::Double(*value.inner()), Type::Double),
        LiteralValue::String(value) => (Constant::String(value.inner().into()), Type::String),
        LiteralValue::Bytes(value) => (Constant::Bytes(value.inner().into()), Type::Bytes),
    };
    Typed::constant(constant, ty)
}

impl<'s> Compiler<'s> {
    /// Compiles a member of a literal, and gives the type that it contributes.
    fn element(&mut self, expr: &'s Ast, optional: bool) -> Compiled<(Element, Type)> {
        let wanted = if optional { Type::optional(Type::Free) } else { Type::Free };
        let Typed { node, ty } = self.expr_of(expr, &wanted)?;
        let ty = match ty {
            Type::Optional(content) if optional => (*content).clone(),
            // Kubernetes' check for mixed literals needs to see an optional type here.
            _ if optional => self.refuse(
                "an entry after `?` must be known to be an optional",
                "end it in `.?field`, or use `optional.of()`",
            ),
            other => other,
        };
        Ok((Element { value: node, optional }, ty))
    }

    /// Joins one more member's type into a literal's element type. Kubernetes wants them all the same.
    fn widen(&mut self, common: &mut Option<Type>, member: Type) {
        let Some(before) = common.take() else {
            *common = Some(member);
            return;
        };
        let joined = before.join(&member);
        // What Kubernetes infers for an undecided member can change with the literal's later use.
        self.doubt_if(before == Type::Free || member == Type::Free);
        self.note_undecided(before.has_free() || member.has_free());
        let is_homogeneous = joined.is_some() && before.is_same(&member);
        if self.format_calls == 0 && !is_homogeneous {
            let message = format!("a literal mixes the types '{before}' and '{member}'");
            self.refuse(message, "wrap each member in `dyn()`");
        }
        *common = Some(joined.unwrap_or(Type::Dyn));
    }

    pub(super) fn list(&mut self, list: &'s ListExpr) -> Compiled {
        let mut common = None;
        let mut elements = Vec::with_capacity(list.elements.len());
        for (index, expr) in list.elements.iter().enumerate() {
            let (element, ty) =
                self.element(expr, list.optional_indices.binary_search(&index).is_ok())?;
            self.widen(&mut common, ty);
            elements.push(element);
        }
        Ok(Typed::new(Node::List(elements), Type::list(common.unwrap_or(Type::Free))))
    }

    pub(super) fn map(&mut self, map: &'s MapExpr) -> Compiled {
        let (mut keys, mut values) = (None, None);
        let mut entries = Vec::with_capacity(map.entries.len());
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let key = self.expr(&entry.key)?;
            let (element, ty) = self.element(&entry.value, entry.optional)?;
            let plain =
                matches!(key.ty, Type::Bool | Type::Int | Type::Uint | Type::String | Type::Dyn);
            if !plain {
                self.doubt(&format!("a key has the type '{}'", key.ty), "use a string or an int");
            }
            self.widen(&mut keys, key.ty);
            self.widen(&mut values, ty);
            entries.push((key.node, element));
        }
        let ty = Type::map(keys.unwrap_or(Type::Free), values.unwrap_or(Type::Free));
        Ok(Typed::new(Node::Map(Box::new(MapLiteral { type_name: None, entries })), ty))
    }

    pub(super) fn structure(&mut self, expr: &Ast, literal: &'s StructExpr) -> Compiled {
        let name = literal.type_name.as_str();
        if name != "JSONPatch" && name.split('.').next() != Some("Object") {
            return Err(self.undeclared(expr, name).suggest(name, ["Object", "JSONPatch"]));
        }
        self.usage.builds_objects |= name != "JSONPatch";
        if !self.scope.mutation {
            self.extension(expr, name)?;
        }
        let mut entries = Vec::with_capacity(literal.entries.len());
        for entry in &literal.entries {
            let EntryExpr::StructField(field) = &entry.expr else { continue };
            let (element, ty) = self.element(&field.value, field.optional)?;
            self.check_field(expr, name, &field.field, &ty)?;
            let key = Constant::String(field.field.as_str().into());
            entries.push((Node::Constant(0, key), element));
        }
        let node = Node::Map(Box::new(MapLiteral { type_name: Some(name.into()), entries }));
        Ok(Typed::new(node, Type::named(name)))
    }

    fn check_field(&self, expr: &Ast, record: &str, field: &str, found: &Type) -> Compiled<()> {
        let Some(fields) = Type::fields(record) else { return Ok(()) };
        let Some(wanted) = Type::field(record, field) else {
            let error = self.error(expr, format!("undefined field '{field}'"));
            return Err(error.suggest(field, fields.iter().map(|field| field.0)));
        };
        wanted.join(found).map(drop).ok_or_else(|| {
            self.error(expr, format!("the field '{field}' must be '{wanted}' but is '{found}'"))
        })
    }
}
