//! Quantities as they are in objects, where they keep the style of their suffix.

use std::cmp::Ordering;
use std::fmt;

use num_traits::{Signed, Zero};

use super::amount::{Amount, BINARY, DECIMAL};

/// An amount that displays in the form in which Kubernetes stores it: `500m` for `0.5`, and `1Gi` for
/// `1024Mi`.
#[derive(Clone, Debug)]
pub struct Quantity {
    amount: Amount,
    format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Decimal,
    Binary,
    Exponent,
}

impl Quantity {
    /// `None` if Kubernetes would not decode it.
    pub fn parse(text: &str) -> Option<Self> {
        let format = match suffix(text) {
            suffix if DECIMAL.contains(&suffix) => Format::Decimal,
            suffix if BINARY.contains(&suffix) => Format::Binary,
            _ => Format::Exponent,
        };
        Some(Self { amount: Amount::parse(text.trim()).ok()?, format })
    }

    /// The sum, unless that has too many digits.
    pub fn plus(&self, other: &Self) -> Option<Self> {
        let format = if self.amount.digits.is_zero() { other.format } else { self.format };
        Some(Self { amount: self.amount.clone().add(other.amount.clone()).ok()?, format })
    }

    /// Compares the amounts.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.amount.compare(&other.amount)
    }

    /// Whether it is above zero.
    pub fn is_positive(&self) -> bool {
        self.amount.digits.is_positive()
    }

    /// In thousandths, rounded away from zero.
    #[must_use]
    pub fn rounded_up_to_milli(self) -> Self {
        let amount =
            if self.amount.exponent < -3 { self.amount.rounded_up(-3) } else { self.amount };
        Self { amount, ..self }
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_exponent = self.format == Format::Exponent;
        let amount = self.amount.clone().reduced(if is_exponent { i64::MAX } else { 18 });
        let binary = (self.format == Format::Binary).then(|| amount.binary()).flatten();
        f.write_str(&binary.unwrap_or_else(|| amount.decimal(!is_exponent)))
    }
}

fn suffix(text: &str) -> &str {
    text.trim().trim_start_matches(|c: char| c.is_ascii_digit() || "+-.".contains(c))
}

/// Whether Kubernetes would decode the text as a quantity.
pub fn is_quantity(text: &str) -> bool {
    Amount::parse(text.trim()).is_ok()
}

/// The form in which Kubernetes stores a quantity, or `None` if it would not decode. One with an
/// exponent beyond ±29 is left as it is written.
pub fn canonical_quantity(text: &str) -> Option<String> {
    let quantity = Quantity::parse(text)?;
    let exponent = suffix(text).get(1..).and_then(|digits| digits.parse::<i64>().ok());
    let is_extreme = exponent.is_some_and(|exponent| exponent.unsigned_abs() > 29);
    Some(if is_extreme { text.to_owned() } else { quantity.to_string() })
}
