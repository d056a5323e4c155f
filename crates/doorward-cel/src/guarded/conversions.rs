//! Arithmetic and conversions, which fail on some values of the right type.

use super::terms::{Term, is_of_type};
use super::{Code, Translator, ValueType};
use crate::node::{Node, Operator};

/// No operator overflows on two integers below this.
const MAX_OPERAND: i64 = 1 << 31;
/// Any integer of so many digits fits.
const MAX_DIGITS: u64 = 18;

impl Translator<'_> {
    /// Only on integers: to mix them with doubles is an error.
    pub(super) fn arithmetic(&mut self, operator: Operator, operands: [Term; 2]) -> Option<Term> {
        for operand in &operands {
            operand.known.ty.is_none_or(|ty| ty == ValueType::Number).then_some(())?;
            let is_small =
                format!("(type($0) == int && $0 > -{MAX_OPERAND} && $0 < {MAX_OPERAND})");
            self.guard(Code::fill(&is_small, &[&operand.code]));
        }
        let [left, right] = &operands;
        if matches!(operator, Operator::Divide | Operator::Remainder) {
            self.guard(Code::fill("!($0 == 0)", &[&right.code]));
        }
        let template = format!("dyn($0 {} $1)", operator.symbol());
        Some(Term::of(Code::fill(&template, &[&left.code, &right.code]), ValueType::Number))
    }

    /// `string`, of a string, an integer or a boolean. Other values are written differently here and there.
    pub(super) fn string_of(&mut self, node: &Node) -> Option<Term> {
        let value = self.json(node)?;
        if value.known.ty == Some(ValueType::String) {
            return self.typed(value, &[ValueType::String]);
        }
        let code = Code::fill("dyn($0)", &[&value.code]);
        self.guard(Code::fill(
            "(type($0) == string || type($0) == int || type($0) == bool)",
            &[&code],
        ));
        Some(Term::of(Code::fill("string($0)", &[&code]), ValueType::String))
    }

    /// A string that is guarded to be a plain decimal number. Kubernetes has no `isDouble`.
    pub(super) fn decimal(&mut self, node: &Node) -> Option<Code> {
        let text = self.argument(node, &[ValueType::String])?.code;
        let is_plain = r#"(size($0) <= 40 && $0.matches("^-?[0-9]+(\\.[0-9]+)?\\z"))"#;
        self.guard(Code::fill(is_plain, &[&text]).costing(40));
        Some(text)
    }

    /// `int`, of an integer or of its digits.
    pub(super) fn int_of(&mut self, node: &Node) -> Option<Term> {
        let code = Code::fill("dyn($0)", &[&self.json(node)?.code]);
        let digits = format!(r#"(size($0) <= {MAX_DIGITS} && $0.matches("^-?[0-9]+\\z"))"#);
        let is_number =
            Code::all([is_of_type(&code, ValueType::String)?, Code::fill(&digits, &[&code])]);
        self.guard(Code::any([
            Code::fill("(type($0) == int)", &[&code]),
            is_number.costing(MAX_DIGITS),
        ]));
        Some(Term::of(Code::fill("dyn(int($0))", &[&code]), ValueType::Number))
    }
}
