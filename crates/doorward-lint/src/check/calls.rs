//! Calls of library functions and of lookups.

use doorward_cel::{Syntax, Type, call_type};

use super::observations::{Aspect, Problem, Reason};
use super::value::{Trust, Value};
use super::{Checker, conversion_help};
use crate::finding::listed;
use crate::types::{ANY_STEP, ANY_TEXT, Class, Ty};

impl<'s> Checker<'s, '_> {
    pub(super) fn call(
        &mut self,
        syntax: &'s Syntax,
        name: &str,
        is_method: bool,
        args: &'s [Syntax],
    ) -> Value<'s> {
        if let ("or" | "orValue", [optional, fallback]) = (name, args) {
            return self.or_else(optional, fallback, name == "orValue");
        }
        let values: Vec<_> = args.iter().map(|arg| self.value(arg)).collect();
        let declared = self.overload(syntax, name, is_method, &values);
        let Some(first) = values.first() else {
            let ty = if name == "optional.none" { Ty::optional(Ty::Never) } else { declared };
            return Value::derived(ty, name, []);
        };
        let item = || first.ty.entries().1;
        // These pass their argument on, so what was tested of it still holds.
        let same = |ty| Value { ty, ..first.clone() };
        let ty = match name {
            "dyn" => return first.clone(),
            "optional.of" | "optional.ofNonZeroValue" => {
                return same(Ty::optional(first.ty.clone()));
            }
            "value" => {
                if self.may_be_none.contains(&first.id) {
                    let content = Value { id: first.id.content(), ..first.clone() };
                    self.need(syntax, first.id, &content, Reason::Empty);
                }
                return same(first.ty.strip_optional().0);
            }
            "first" | "last" => return first.item(Ty::optional(item())),
            "distinct" | "reverse" | "slice" | "sort" if first.ty.class() == Class::LIST => {
                return same(Ty::list(item()));
            }
            "hasValue" => {
                let mut tested = Value {
                    ty: Ty::BOOL,
                    id: first.id.then(name),
                    if_false: Default::default(),
                    ..first.clone()
                };
                tested.if_true.push(first.id.content());
                return tested;
            }
            "optional.unwrap" | "unwrapOpt" => Ty::list(item().strip_optional().0),
            "flatten" if values.len() == 1 && item().class() == Class::LIST => {
                Ty::list(item().entries().1)
            }
            "jsonpatch.escapeKey" => Ty::text(&ANY_STEP.to_string()),
            "string" if first.ty.class() == Class::NUMBER => Ty::text(&ANY_STEP.to_string()),
            "format" => first.ty.as_constant().map_or(declared, formatted),
            _ => declared,
        };
        Value::derived(ty, name, &values)
    }

    /// The type that the library gives the result.
    fn overload(
        &mut self,
        syntax: &'s Syntax,
        name: &str,
        is_method: bool,
        args: &[Value<'s>],
    ) -> Ty<'s> {
        // These take any number of arguments.
        if name.starts_with("math.") && args.len() > 1 {
            return Ty::Dyn;
        }
        let types: Vec<_> = args.iter().map(|arg| arg.ty.as_cel()).collect();
        let result = call_type(name, is_method, &types);
        // A value that is taken for an optional may be anything.
        let is_lenient = matches!(name, "hasValue" | "value");
        if args.iter().all(|arg| !arg.ty.class().is_void()) && !is_lenient {
            self.observe(
                syntax,
                Aspect::Operation,
                result.is_none().then(|| {
                    let given = listed(args.iter().map(|arg| arg.ty.describe()), "and");
                    let name = name.trim_end_matches('_');
                    let is_quantity_method = call_type(
                        name,
                        is_method,
                        &vec![Type::Named("Quantity".into()); args.len()],
                    )
                    .is_some();
                    let wanted = if is_quantity_method { Class::NUMBER } else { Class::STRING };
                    let help = args.iter().find_map(|arg| conversion_help(&arg.ty, wanted));
                    Problem::mismatch(format!("`{name}` does not take {given}"), help)
                }),
            );
        }
        result.map_or(if is_lenient { Ty::Dyn } else { Ty::Never }, |ty| Ty::of(&ty))
    }

    fn or_else(&mut self, optional: &'s Syntax, fallback: &'s Syntax, unwraps: bool) -> Value<'s> {
        let (first, second) = (self.value(optional), self.value(fallback));
        let (content, other) = (first.ty.strip_optional().0, second.ty.strip_optional().0);
        // A scalar that stands in for a field of another type only hides a mismatch.
        let is_scalar =
            |ty: &Ty<'s>| matches!(ty, Ty::Text(_) | Ty::Bool(_) | Ty::Plain(Type::Int));
        let is_described = content.alternatives().iter().any(|ty| matches!(ty, Ty::Schema(_)));
        let ty = match is_described
            && is_scalar(&other)
            && !content.class().overlaps(Class::LIST.or(Class::MAP))
        {
            true => content,
            // A constant would be taken for the only value.
            false if matches!(content, Ty::Never) && is_scalar(&other) => Ty::Never,
            false => Ty::union([content, other]),
        };
        let mut value = Value { ty: if unwraps { ty } else { Ty::optional(ty) }, ..first };
        value.absorb(&second);
        value.guard(value.id.content());
        value
    }

    pub(super) fn lookup(
        &mut self,
        syntax: &'s Syntax,
        name: &str,
        method: &str,
        args: &'s [Syntax],
    ) -> Value<'s> {
        let wanted = |position| match (method, position) {
            ("by", 1) => Class::INDEX_KEY,
            ("list", 1) => Class::MAP,
            _ => Class::STRING,
        };
        let values: Vec<_> =
            args.iter().enumerate().map(|(at, arg)| self.expect(arg, wanted(at))).collect();
        let position = self.policy.lookups.iter().position(|lookup| lookup.name == name);
        let Some((objects, is_namespaced)) =
            position.and_then(|it| self.environment.lookups.get(it))
        else {
            return Value::derived(Ty::Dyn, name, &values);
        };
        if method == "get" && args.len() == 1 {
            self.observe(
                syntax,
                Aspect::Operation,
                is_namespaced.then(|| {
                    let message = format!(
                        "`lookups.{name}` reads a namespaced kind, so `get` needs a namespace"
                    );
                    Problem::mismatch(message, Some("write `get(request.namespace, name)`"))
                }),
            );
        }
        let ty =
            if method == "get" { Ty::optional(objects.clone()) } else { Ty::list(objects.clone()) };
        let mut found =
            Value { trust: Trust::Untrusted, ..Value::derived(ty, (name, method), &values) };
        if method == "get" {
            self.may_be_none.insert(found.id);
        }
        if let ("list", [_, selector]) = (method, &values[..]) {
            let labels = found.id.item().along(["metadata", "labels"]);
            let keys = selector.ty.field_names().into_iter().map(|key| labels.member(key));
            keys.chain([labels]).for_each(|id| found.guard(id));
        }
        found
    }
}

/// What is known of the result of `format` with this template.
fn formatted<'s>(template: &str) -> Ty<'s> {
    let text = template.replace("%d", &ANY_STEP.to_string());
    Ty::text(&text.split_once('%').map_or(text.clone(), |(known, _)| format!("{known}{ANY_TEXT}")))
}
