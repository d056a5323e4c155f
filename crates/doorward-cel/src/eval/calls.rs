//! Calls of library functions and of lookups.

use super::{Context, Evaluator};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::layout::Series;
use crate::library::MAX_ARITY;
use crate::node::{Call, LookupMethod};
use crate::value::UNPARSED;
use crate::{Error, LookupCall, Partial, Value};

/// What a lookup costs, beside one unit for each object that it finds.
const LOOKUP_COST: u64 = 10;

impl<'a> Evaluator<'a, '_> {
    #[inline]
    fn arguments<'b>(
        &mut self,
        args: Series,
        buffer: &'b mut [Value<'a>; MAX_ARITY],
    ) -> Outcome<'a, &'b [Value<'a>]> {
        let nodes = self.nodes.series(args);
        let mut rest = nodes.iter();
        for slot in buffer.iter_mut() {
            let Some(node) = rest.next() else { break };
            match self.value(node) {
                Ok(Value::Unparsed) => return Err(UNPARSED),
                Ok(value) => *slot = value,
                Err(error) => return Err(self.eval_rest(error, rest)),
            }
        }
        buffer.get(..nodes.len()).ok_or(NO_OVERLOAD)
    }

    #[inline(never)]
    pub(super) fn call(&mut self, call: &'a Call, args: Series) -> Outcome<'a> {
        let mut buffer = [Value::Null; MAX_ARITY];
        let args = self.arguments(args, &mut buffer)?;
        if call.converts_from.is_some_and(|name| args.iter().any(|arg| arg.type_name() != name)) {
            return Err(self.cx.no_overload(call.name, args));
        }
        for function in &call.candidates {
            match function.invoke(&mut self.cx, args, call.regex.as_deref()) {
                Err(error) if error.is_no_overload() && !call.has_literal_pattern => {}
                result => return result,
            }
        }
        Err(self.cx.no_overload(call.name, args))
    }

    #[inline(never)]
    pub(super) fn lookup(
        &mut self,
        lookup: usize,
        method: LookupMethod,
        args: Series,
    ) -> Outcome<'a> {
        let mut buffer = [Value::Null; MAX_ARITY];
        let args = self.arguments(args, &mut buffer)?;
        let call = self.cx.lookup_call(method, args)?;
        self.cx.charge(LOOKUP_COST)?;
        let found = self.cx.host.lookup(lookup, call)?;
        self.cx.charge(found.len() as u64)?;
        Ok(match method {
            LookupMethod::Get => Value::Optional(found.first()),
            LookupMethod::List | LookupMethod::By { .. } => Value::List(found),
        })
    }
}

impl<'a> Context<'a, '_> {
    #[cold]
    pub(super) fn no_overload(&mut self, name: &'static str, args: &[Value<'a>]) -> Error<'a> {
        if args.iter().any(|arg| matches!(arg, Value::Partial(_))) {
            return Partial::WHOLE;
        }
        // cel-go words this by how the function happens to be bound.
        match (name, args) {
            ("contains" | "startsWith" | "endsWith", _) | ("-_", [Value::Bool(_)]) => NO_OVERLOAD,
            ("size" | "matches" | "-_", [first, ..]) if first.is_receiver() => NO_OVERLOAD,
            ("size" | "matches" | "-_", _) => {
                self.allocate_error(|arena| Error::no_overload(arena, name, &[]))
            }
            _ => self.allocate_error(|arena| Error::no_overload(arena, name, args)),
        }
    }

    fn lookup_call(
        &mut self,
        method: LookupMethod,
        args: &[Value<'a>],
    ) -> Outcome<'a, LookupCall<'a>> {
        use Value::String as Text;
        Ok(match (method, args) {
            (LookupMethod::Get, &[Text(name)]) => LookupCall::Get { namespace: "", name },
            (LookupMethod::Get, &[Text(namespace), Text(name)]) => {
                LookupCall::Get { namespace, name }
            }
            (LookupMethod::List, []) => LookupCall::List { namespace: "", labels: &[] },
            (LookupMethod::List, &[Text(namespace)]) => LookupCall::List { namespace, labels: &[] },
            (LookupMethod::List, &[Text(namespace), labels]) => {
                LookupCall::List { namespace, labels: self.labels(labels)? }
            }
            (LookupMethod::By { index }, &[key]) => match key.as_key(self.arena) {
                Some(key) => LookupCall::By { index, key },
                None => return Err(self.no_overload("by", args)),
            },
            (LookupMethod::Get, _) => return Err(self.no_overload("get", args)),
            (LookupMethod::List, _) => return Err(self.no_overload("list", args)),
            (LookupMethod::By { .. }, _) => return Err(self.no_overload("by", args)),
        })
    }

    fn labels(&mut self, labels: Value<'a>) -> Outcome<'a, &'a [(&'a str, &'a str)]> {
        const NOT_LABELS: Error<'_> = Error::text(&"labels must be a map from string to string");
        let labels = labels.as_map().ok_or(NOT_LABELS)?;
        let mut pairs = self.vec(labels.len())?;
        for (key, value) in labels.iter() {
            pairs.push(key.as_str().zip(value.as_str()).ok_or(NOT_LABELS)?);
        }
        Ok(pairs.into_bump_slice())
    }
}
