//! The text of a `resource.Quantity`.

/// From 10⁻⁹ up, by factors of 1000.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// From 1 up, by factors of 1024.
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const BILLION: u128 = 1_000_000_000;

#[derive(Clone, Copy)]
enum Suffix {
    /// A power of ten, by its letter.
    Decimal(i64),
    /// A power of ten, after an `e`.
    Exponent(i64),
    /// A power of 1024.
    Binary(u32),
}

struct Quantity<'t> {
    is_negative: bool,
    whole: &'t str,
    fraction: &'t str,
    suffix: Suffix,
}

pub(crate) fn is_valid(text: &str) -> bool {
    Quantity::parse(text).is_some()
}

/// The form in which Kubernetes writes the quantity: `500m` for `0.5`, and `1Gi` for `1024Mi`. There
/// is none here for an amount beyond 10²⁹.
pub(crate) fn canonical(text: &str) -> Option<String> {
    let quantity = Quantity::parse(text)?;
    let billionths = quantity.billionths()?;
    if billionths == 0 {
        return Some("0".to_owned());
    }
    let sign = if quantity.is_negative { "-" } else { "" };
    let reduce = |mut digits: u128, base: u128, steps: usize| {
        let mut taken = 0;
        while taken < steps && digits.is_multiple_of(base) {
            (digits, taken) = (digits / base, taken + 1);
        }
        (digits, taken)
    };
    let is_binary = matches!(quantity.suffix, Suffix::Binary(_));
    if is_binary && billionths.is_multiple_of(BILLION) && billionths / BILLION >= 1024 {
        let (digits, step) = reduce(billionths / BILLION, 1024, BINARY.len() - 1);
        return Some(format!("{sign}{digits}{}", BINARY.get(step)?));
    }
    let (digits, step) = reduce(billionths, 1000, DECIMAL.len() - 1);
    Some(match (quantity.suffix, 3 * step.cast_signed() - 9) {
        (Suffix::Exponent(_), exponent) if exponent != 0 => format!("{sign}{digits}e{exponent}"),
        _ => format!("{sign}{digits}{}", DECIMAL.get(step)?),
    })
}

impl<'t> Quantity<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let digits = |text: &'t str| {
            text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
        };
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        let (whole, rest) = digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = digits(rest.strip_prefix('.').unwrap_or(rest));
        let decimal = DECIMAL.iter().zip((-9..).step_by(3)).find(|(name, _)| **name == suffix);
        let binary = BINARY.iter().zip(0..).find(|(name, _)| **name == suffix);
        let suffix = match (decimal, binary) {
            (Some((_, power)), _) => Suffix::Decimal(power),
            (_, Some((_, power))) => Suffix::Binary(power),
            _ => Suffix::Exponent(suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
        };
        Some(Self { is_negative: text.starts_with('-'), whole, fraction, suffix })
    }

    /// The size of the amount, rounded up.
    fn billionths(&self) -> Option<u128> {
        let digits: u128 = ["0", self.whole, self.fraction].concat().parse().ok()?;
        let (digits, power) = match self.suffix {
            Suffix::Decimal(power) | Suffix::Exponent(power) => (digits, power),
            Suffix::Binary(power) => (digits.checked_mul(1024_u128.pow(power))?, 0),
        };
        let shift = power.checked_add(9 - i64::try_from(self.fraction.len()).ok()?)?;
        let factor = 10_u128.checked_pow(u32::try_from(shift.unsigned_abs()).ok()?)?;
        if shift < 0 { Some(digits.div_ceil(factor)) } else { digits.checked_mul(factor) }
    }
}
