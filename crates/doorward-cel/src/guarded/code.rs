//! CEL source that knows the most that it can cost.

/// Kubernetes takes 100,000 characters, of which the rest is for what a condition is joined with.
const MAX_BYTES: usize = 90_000;

/// An expression that needs no parentheses as an operand, and its cost in kube-apiserver at worst.
#[derive(Clone, Debug)]
pub struct Code {
    text: String,
    cost: u64,
}

impl Code {
    /// Source without loops or passes over a value. Each step of it has a word or a sign, and costs one unit.
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        let is_word = |it: char| it.is_alphanumeric() || it == '_';
        let cost = |sign| match sign {
            '{' => 40,
            '[' => 10,
            ' ' | '.' | ',' | '"' | '(' | ')' | ']' | '}' => 0,
            _ => 1,
        };
        let words = text.split(|it| !is_word(it)).filter(|word| !word.is_empty()).count() as u64;
        Self { cost: words + text.chars().filter(|it| !is_word(*it)).map(cost).sum::<u64>(), text }
    }

    /// A literal that the API server builds once, however large it is.
    pub(super) fn constant(text: String) -> Self {
        Self { text, cost: 1 }
    }

    /// Source that can cost more than its length shows.
    #[must_use]
    pub fn costing(self, more: u64) -> Self {
        Self { cost: self.cost.saturating_add(more), ..self }
    }

    /// The template with each `$N` replaced by that part.
    pub fn fill(template: &str, parts: &[&Self]) -> Self {
        let mut pieces = template.split('$');
        let mut code = Self::new(pieces.next().unwrap_or_default());
        for piece in pieces {
            let (digit, rest) = piece.split_at_checked(1).unwrap_or_default();
            let part = digit.parse().ok().and_then(|index: usize| parts.get(index).copied());
            part.into_iter().chain([&Self::new(rest)]).for_each(|it| code.push(it));
        }
        code
    }

    /// True if all terms are. They are evaluated in order, up to the first false one.
    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::join(terms, " && ", ["true", "false"])
    }

    /// True if any term is. They are evaluated in order, up to the first true one.
    pub fn any(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::join(terms, " || ", ["false", "true"])
    }

    /// The opposite.
    #[must_use]
    pub fn not(&self) -> Self {
        match &*self.text {
            "true" => Self::new("false"),
            "false" => Self::new("true"),
            text => match text.strip_prefix('!') {
                Some(operand) => Self { text: operand.to_owned(), cost: self.cost },
                None => Self::fill("!$0", &[self]),
            },
        }
    }

    /// The source.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is the constant `true`.
    pub fn is_true(&self) -> bool {
        self.text == "true"
    }

    /// Whether it is the constant `false`.
    pub fn is_false(&self) -> bool {
        self.text == "false"
    }

    /// The most that one evaluation costs.
    pub fn cost(&self) -> u64 {
        self.cost
    }

    /// Whether the API server would refuse it for its length.
    pub fn is_too_long(&self) -> bool {
        self.text.len() > MAX_BYTES
    }

    fn push(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.cost = self.cost.saturating_add(other.cost);
    }

    fn join(
        terms: impl IntoIterator<Item = Self>,
        operator: &str,
        [neutral, decisive]: [&str; 2],
    ) -> Self {
        let mut terms: Vec<Self> = terms.into_iter().filter(|term| term.text != neutral).collect();
        if terms.iter().any(|term| term.text == decisive) {
            return Self::new(decisive);
        }
        if terms.len() < 2 {
            return terms.pop().unwrap_or_else(|| Self::new(neutral));
        }
        let mut code = Self::new("(");
        for (index, term) in terms.iter().enumerate() {
            code.push(&Self::new(if index > 0 { operator } else { "" }));
            code.push(term);
        }
        code.push(&Self::new(")"));
        code
    }
}
