//! Steps into a map or a list, which fail if the key is absent or the value has another type.

use super::terms::{Term, not_null};
use super::{ANY_KEY, Code, Translator, ValueType};
use crate::node::{Constant, Node};
use crate::{Global, string_literal};

/// The words that cannot follow a dot.
const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

impl Translator<'_> {
    pub(super) fn index(&mut self, container: Term, key: &Node, optional: bool) -> Option<Term> {
        match key {
            Node::Constant(_, Constant::String(name)) => self.member(container, name, optional),
            Node::Constant(_, Constant::Int(index @ 0..)) => {
                let forms = ["(size($0) > $1)", "$0[$1]"];
                let key = Code::new(index.to_string());
                self.step(container, ValueType::List, (ANY_KEY, &key), forms, optional)
            }
            _ => {
                let key = self.value(key)?;
                if key.known.ty == Some(ValueType::Number) {
                    self.guard(Code::fill("(type($0) == int && $0 >= 0)", &[&key.code]));
                    let forms = ["(size($0) > $1)", "$0[$1]"];
                    return self.step(
                        container,
                        ValueType::List,
                        (ANY_KEY, &key.code),
                        forms,
                        optional,
                    );
                }
                let key = self.typed(key, &[ValueType::String])?.code;
                let forms = ["($1 in dyn($0))", "dyn($0)[$1]"];
                let member =
                    self.step(container, ValueType::Map, (ANY_KEY, &key), forms, optional)?;
                // `request` has other members in the API server.
                (!matches!(&member.origin, Some((Global::Request, path)) if path.len() < 3))
                    .then_some(member)
            }
        }
    }

    pub(super) fn member(&mut self, mut map: Term, name: &str, optional: bool) -> Option<Term> {
        let is_request = matches!(&map.origin, Some((Global::Request, path)) if path.is_empty());
        if let Some(holder) =
            self.requests.holder_of_name().filter(|_| is_request && name == "name")
        {
            map.code = Code::new(holder);
        }
        let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric())
            && (!RESERVED.contains(&name) || is_request);
        let (key, forms) = match is_word {
            true => (Code::new(name), ["has($0.$1)", "$0.$1"]),
            false => (Code::new(string_literal(name)), ["($1 in $0)", "$0[$1]"]),
        };
        self.step(map, ValueType::Map, (name, &key), forms, optional)
    }

    /// One step into a list or a map. The two forms test for the key, and read it.
    fn step(
        &mut self,
        mut parent: Term,
        ty: ValueType,
        (name, key): (&str, &Code),
        forms: [&str; 2],
        optional: bool,
    ) -> Option<Term> {
        let mut child = self.child(&parent, name)?;
        if name == ANY_KEY && ty == ValueType::Map && parent.is_partial() {
            return None;
        }
        let [test, read] = self
            .column(&parent, &mut child, name)
            .unwrap_or_else(|| forms.map(|form| Code::fill(form, &[&parent.code, key])));
        let is_present = child.known.is_present && !parent.may_be_empty && name != ANY_KEY;
        (child.code, child.is_dynamic) = (read, parent.is_dynamic && parent.stored.is_none());
        if !optional && parent.presence.is_none() {
            self.typed(parent, &[ty])?;
            self.guard(if is_present { Code::new("true") } else { test });
            return Some(child);
        }
        // Null has no members, and asking it for one is no error.
        let not_null =
            std::mem::take(&mut parent.known.is_nullable).then(|| not_null(&parent.code));
        let outer = parent.presence.take().unwrap_or_else(|| Code::new("true"));
        child.implied = std::mem::take(&mut parent.implied);
        self.given(&outer, &child.implied, |this| this.typed(parent, &[ty]))?;
        let tests = not_null.into_iter().chain((!is_present).then_some(test));
        let tests: Vec<Code> = tests.filter(|test| !self.knows(test.text())).collect();
        child.implied.extend(tests.iter().map(|test| test.text().to_owned()));
        child.presence = Some(Code::all([outer].into_iter().chain(tests)));
        Some(child)
    }

    /// What is known of a member or an item. Its code is for the caller to write.
    pub(super) fn child(&self, parent: &Term, name: &str) -> Option<Term> {
        if let Some(stored) = &parent.stored {
            return self.stored_child(stored, name);
        }
        let Some((global, path)) = &parent.origin else {
            return Some(Term::new(Code::new(""), parent.items.unwrap_or_default()));
        };
        let path = [path.as_slice(), &[name.to_owned()]].concat();
        let known = self.requests.field(*global, &path)?;
        Some(Term { origin: Some((*global, path)), ..Term::new(Code::new(""), known) })
    }
}
