//! Kubernetes' `resource.Quantity`: an exact decimal, with the quirks that show through CEL.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};
use num_traits::{Signed, ToPrimitive, Zero};

use crate::library::time::take_digits;

/// The most digits that a quantity may have, or that a sum may need.
const MAX_DIGITS: u32 = 2_000;

/// Quantities are rounded up to billionths.
const NANO: i64 = -9;

/// From 10⁻⁹ up, by factors of 1000.
pub(super) const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// From 1 up, by factors of 1024.
pub(super) const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

const MALFORMED: &str =
    "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'";
const TOO_LONG: &str = "the quantity has too many digits";

/// `digits × 10^exponent`.
#[derive(Clone, Debug)]
pub(super) struct Amount {
    pub digits: BigInt,
    pub exponent: i64,
    /// Whether Kubernetes would hold it in 64 bits. Only then can it count as an integer.
    pub is_compact: bool,
}

enum Suffix {
    PowerOfTen(i64),
    PowerOfTwo(u32),
}

fn suffix(text: &str) -> Result<Suffix, &'static str> {
    let number = text.trim_start_matches(|c| "eEinumkKMGTP".contains(c));
    if !take_digits(number.strip_prefix(['+', '-']).unwrap_or(number)).1.is_empty() {
        return Err(MALFORMED);
    }
    let decimal = DECIMAL.into_iter().zip((NANO..).step_by(3)).find(|(name, _)| *name == text);
    let binary = BINARY.into_iter().zip((0..).step_by(10)).find(|(name, _)| *name == text);
    let written = text.strip_prefix(['e', 'E']).and_then(|exponent| exponent.parse::<i64>().ok());
    match (decimal, binary, written) {
        (Some((_, exponent)), ..) => Ok(Suffix::PowerOfTen(exponent)),
        (_, Some((_, bits)), _) => Ok(Suffix::PowerOfTwo(bits)),
        // Kubernetes keeps the low 32 bits.
        (.., Some(exponent)) => Ok(Suffix::PowerOfTen((exponent as i32).into())),
        _ => Err("unable to parse quantity's suffix"),
    }
}

fn power_of_ten(exponent: i64) -> Option<BigInt> {
    let exponent = u32::try_from(exponent).ok()?;
    (exponent <= MAX_DIGITS).then(|| BigInt::from(10).pow(exponent))
}

impl Amount {
    pub fn integer(value: i64) -> Self {
        Self { digits: value.into(), exponent: 0, is_compact: true }
    }

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.is_empty() {
            return Err(MALFORMED);
        }
        let (written_whole, rest) = take_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), take_digits);
        let suffix = suffix(rest)?;
        let whole = written_whole.trim_start_matches('0');
        let whole = if whole.is_empty() { "0" } else { whole };
        let length = whole.len() + fraction.len();
        if length > MAX_DIGITS as usize {
            return Err(TOO_LONG);
        }
        let digits: BigInt = [whole, fraction].concat().parse().map_err(|_| MALFORMED)?;
        let digits = if text.starts_with('-') { -digits } else { digits };
        let point = -(fraction.len() as i64);
        let amount = match suffix {
            Suffix::PowerOfTen(exponent) => {
                let exponent = exponent + point;
                Self { digits, exponent, is_compact: length <= 18 && exponent >= NANO }
            }
            Suffix::PowerOfTwo(bits) => {
                let is_compact = fraction.is_empty() && length + bits as usize * 3 / 10 <= 14;
                Self { digits: digits << bits, exponent: point, is_compact }
            }
        };
        if amount.is_compact {
            return Ok(amount);
        }
        if written_whole.is_empty() && fraction.is_empty() {
            return Err("unable to parse numeric part of quantity");
        }
        let amount = amount.rounded_up(NANO);
        Ok(if matches!(suffix, Suffix::PowerOfTwo(_)) { amount.capped() } else { amount })
    }

    /// In units of `10^exponent`, rounded away from zero.
    pub fn rounded_up(self, exponent: i64) -> Self {
        let shift = self.exponent - exponent;
        let digits = match power_of_ten(shift.abs()) {
            _ if self.digits.is_zero() => return self,
            None if shift > 0 => return self,
            None => self.digits.signum(),
            Some(factor) if shift >= 0 => self.digits * factor,
            Some(factor) => self.digits.signum() * ((self.digits.abs() + &factor - 1) / factor),
        };
        Self { digits, exponent, is_compact: false }
    }

    /// A binary quantity stops at the largest `int`.
    fn capped(self) -> Self {
        let largest = Self::integer(i64::MAX);
        if (Self { digits: self.digits.abs(), ..self }).compare(&largest).is_le() {
            return self;
        }
        Self { digits: self.digits.signum() * largest.digits, exponent: 0, is_compact: false }
    }

    fn digits_at(&self, exponent: i64) -> Option<BigInt> {
        if self.digits.is_zero() {
            return Some(BigInt::ZERO);
        }
        Some(&self.digits * power_of_ten(self.exponent - exponent)?)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        // One that is too long to write out dwarfs the other.
        match (self.digits_at(exponent), other.digits_at(exponent)) {
            (Some(a), Some(b)) => a.cmp(&b),
            (None, _) => self.digits.sign().cmp(&Sign::NoSign),
            (_, None) => Sign::NoSign.cmp(&other.digits.sign()),
        }
    }

    pub fn subtract(self, other: Self) -> Result<Self, &'static str> {
        // In 64 bits, the least integer is its own negation.
        if other.digits.to_i64() == Some(i64::MIN)
            && let Ok(wrapped @ Self { is_compact: true, .. }) = self.clone().add(other.clone())
        {
            return Ok(wrapped);
        }
        self.add(Self { digits: -other.digits, ..other })
    }

    pub fn add(self, other: Self) -> Result<Self, &'static str> {
        let both_compact = self.is_compact && other.is_compact;
        if both_compact && other.digits.is_zero() {
            return Ok(self);
        }
        if both_compact && self.digits.is_zero() {
            return Ok(other);
        }
        let exponent = self.exponent.min(other.exponent);
        let (a, b) = self.digits_at(exponent).zip(other.digits_at(exponent)).ok_or(TOO_LONG)?;
        let digits = &a + &b;
        if digits.bits() > u64::from(MAX_DIGITS) * 3 {
            return Err(TOO_LONG);
        }
        let is_compact =
            both_compact && [&a, &b, &digits].iter().all(|number| number.to_i64().is_some());
        Ok(Self { digits, exponent, is_compact })
    }

    pub fn to_integer(&self) -> Option<i64> {
        (self.is_compact && self.exponent >= 0).then(|| self.digits_at(0)?.to_i64())?
    }

    /// With the roundings of Go's `math.Pow10`, which multiplies or divides two table entries.
    pub fn to_approximate_float(&self) -> f64 {
        let literal = |exponent: i64| format!("1e{exponent}").parse().unwrap_or(f64::NAN);
        let (coarse, fine) = (literal(self.exponent / 32 * 32), literal(self.exponent.abs() % 32));
        let scale = if self.exponent < 0 { coarse / fine } else { coarse * fine };
        self.digits.to_f64().unwrap_or(f64::NAN) * scale
    }

    /// The same amount, with trailing zeros moved into the exponent until that reaches `limit`.
    pub fn reduced(mut self, limit: i64) -> Self {
        while self.exponent < limit && (&self.digits % 10_u8).is_zero() && !self.digits.is_zero() {
            (self.digits, self.exponent) = (self.digits / 10, self.exponent + 1);
        }
        self
    }

    /// With a power of 1000, as a letter if `use_letter` and there is one.
    pub fn decimal(&self, use_letter: bool) -> String {
        let (thousands, zeros) = (self.exponent.div_euclid(3), self.exponent.rem_euclid(3));
        let digits = &self.digits * power_of_ten(zeros).unwrap_or_default();
        match usize::try_from(thousands + 3).ok().and_then(|index| DECIMAL.get(index)) {
            _ if digits.is_zero() => "0".to_owned(),
            Some(suffix) if use_letter || thousands == 0 => format!("{digits}{suffix}"),
            _ => format!("{digits}e{}", thousands * 3),
        }
    }

    /// With a power of 1024, if it is a whole number that large.
    pub fn binary(&self) -> Option<String> {
        let whole = self.digits_at(0)?.to_i64().filter(|whole| whole.unsigned_abs() >= 1024)?;
        let steps = whole.trailing_zeros() / 10;
        Some(format!("{}{}", whole >> (10 * steps), BINARY.get(steps as usize)?))
    }
}

/// A form that Kubernetes reads back as the same amount.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.clone().reduced(0).decimal(true))
    }
}
