//! Random, mostly well-typed expressions over every function that the crate declares.

use doorward_cel::{Dialect, signatures, string_literal};
use fastrand::Rng;

use super::leaves;

/// The operators and macros, as a result type and a template with `«type»` for each operand.
///
/// After `?` in a literal there is never a dyn, on which kube-apiserver's compiler panics.
const FORMS: &str = "
    bool: «A» == «A» | «A» != «A» | «A» < «A» | «A» >= «A» | «A» in «list<A>» | «A» in «map<A,int>»
    bool: «int» < «double» | «uint» <= «int» | «double» > «uint» | «dyn» == «A» | «A» == null
    bool: «optional<A>» == «optional<A>» | «optional<A>» != null
    bool: «Quantity» == «Quantity».add(«int») | «Quantity» != «Quantity».sub(«Quantity»)
    bool: [object.?data[?«string»].orValue(«A»), «A»] != [] | [object.data[?«string»].orValue(«A»), «dyn»] != []
    bool: [object.?metadata.finalizers[«int»].orValue(«A»), «A»] != []
    bool: «bool» && «bool» | «bool» || «bool» | !«bool» | has(«map<string,A>».k) | has(«dyn».word)
    bool: «list<A>».all(x, x == «A») | «list<int>».exists(x, 6 / x > «int») | «dyn».all(x, «bool»)
    bool: «list<A>».exists_one(x, x != «A») | «list<A>».existsOne(i, x, i < «int»)
    bool: «map<string,A>».exists(k, v, k == «string» || v == «A») | «list<A>».existsOne(x, «bool»)
    A: «bool» ? «A» : «A» | «list<A>»[«int»] | «map<string,A>»[«string»] | «map<string,A>».k
    A: «map<int,A>»[«dyn»] | «optional<A>».orValue(«A») | «A» + «A» | «A» - «A»
    int: «int» * «int» | «int» / «int» | «int» % «int» | -«int»
    uint: «uint» * «uint» | «uint» / «uint» | «uint» % «uint»
    double: «double» * «double» | «double» / «double» | -«double»
    timestamp: «timestamp» + «duration» | «timestamp» - «duration» | «duration» + «timestamp»
    duration: «timestamp» - «timestamp»
    dyn: «dyn»[«dyn»] | «dyn» * «dyn» | «dyn» % «dyn» | -«dyn» | «dyn».?k.orValue(«dyn»)
    string: «template».format([«A»]) | «template».format([«A», «dyn»]) | '%s'.format([«map<A,A>»])
    list<A>: «list<A>» + «list<A>» | «list<A>».filter(x, x != «A») | «list<int>».map(x, «A»)
    list<A>: «list<A>».map(x, «bool», x) | «list<A>».transformList(i, x, i != «int», x)
    list<A>: [?optional.none().or(«optional<A>»), «A»] | «map<A,int>».map(k, k)
    map<int,A>: «list<A>».transformMap(i, x, i == 0, x) | {?«int»: optional.none().or(«optional<A>»)}
    map<string,A>: «list<A>».transformMapEntry(i, x, {'k': x})
    optional<A>: «list<A>»[?«int»] | «map<string,A>».?k | «map<string,A>»[?«string»]
    optional<A>: «optional<A>».or(«optional<A>») | «optional<int>».optMap(x, «A»)
    optional<A>: «optional<list<A>>».optFlatMap(x, x[?0]) | «optional<map<string,A>>».k
";

/// What `A` may stand for.
const TYPES: [&str; 11] = [
    "int",
    "uint",
    "double",
    "string",
    "bool",
    "bytes",
    "duration",
    "timestamp",
    "dyn",
    "Quantity",
    "list<int>",
];

/// One way to make a value of a type. `A` is not yet decided.
struct Rule {
    function: String,
    result: String,
    template: String,
}

pub struct Generator {
    rng: Rng,
    rules: Vec<Rule>,
}

fn function_rule(signature: &str) -> Option<Rule> {
    let (call, result) = signature.split_once(") -> ")?;
    let (callee, args) = call.split_once('(')?;
    // Both operators and access checks are covered elsewhere.
    if callee == "-_"
        || ["Authorizer", "Check", "Decision"].iter().any(|name| callee.contains(name))
    {
        return None;
    }
    let (receiver, name) = callee
        .split_once('.')
        .map_or((String::new(), callee), |(ty, name)| (format!("«{ty}»."), name));
    let args: Vec<_> =
        args.split(", ").filter(|arg| !arg.is_empty()).map(|arg| format!("«{arg}»")).collect();
    let function = name.replace("::", ".");
    let template = format!("{receiver}{function}({})", args.join(", ")).replace(",B>", ",int>");
    Some(Rule { function, result: result.into(), template })
}

/// The type inside `outer<…>`.
fn inside<'t>(ty: &'t str, outer: &str) -> Option<&'t str> {
    ty.strip_prefix(outer)?.strip_prefix('<')?.strip_suffix('>')
}

/// `text` with the type `A` decided.
fn decide(text: &str, ty: &str) -> String {
    let in_templates = ["«A»", "<A>", "<A,", ",A>"]
        .iter()
        .fold(text.to_owned(), |text, mention| text.replace(mention, &mention.replace('A', ty)));
    if text == "A" { ty.to_owned() } else { in_templates }
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let lines = FORMS.lines().filter_map(|line| line.trim().split_once(": "));
        let forms = lines.flat_map(|(result, templates)| {
            templates.split(" | ").map(|template| Rule {
                function: String::new(),
                result: result.into(),
                template: format!("({template})"),
            })
        });
        let rules =
            signatures(Dialect::Kubernetes).filter_map(function_rule).chain(forms).collect();
        Self { rng: Rng::with_seed(seed), rules }
    }

    fn pick<'t>(&mut self, choices: &[&'t str]) -> &'t str {
        choices[self.rng.usize(..choices.len())]
    }

    /// An expression that describes a random value as one line of text.
    pub fn next(&mut self) -> String {
        let (rule, ty, depth) =
            (self.rng.usize(..self.rules.len()), self.pick(&TYPES), self.rng.u32(..3));
        let value = self.apply(rule, ty, depth);
        format!(
            "[{}].map(r, '%s'.format([[r]]))[0]",
            shown(&decide(&self.rules[rule].result, ty), &value)
        )
    }

    fn apply(&mut self, rule: usize, a: &str, depth: u32) -> String {
        let function = self.rules[rule].function.clone();
        let template = decide(&self.rules[rule].template, a);
        let mut pieces = template.split('«');
        let mut out = pieces.next().unwrap().to_owned();
        for (position, piece) in pieces.enumerate() {
            let (ty, rest) = piece.split_once('»').unwrap();
            out += &match ty {
                "template" => self.text("format", 0),
                "string" if depth == 0 || self.rng.u32(..4) > 0 => self.text(&function, position),
                _ => self.value(ty, depth),
            };
            out += rest;
        }
        out
    }

    fn value(&mut self, ty: &str, depth: u32) -> String {
        let other = self.pick(&TYPES);
        match self.rng.u32(..60) {
            0 => return self.leaf(other, 0),
            1 | 2 => return format!("dyn({})", self.leaf(other, 0)),
            3..=5 => return format!("dyn({})", self.value(ty, depth)),
            _ if depth == 0 || self.rng.bool() => return self.leaf(ty, depth),
            _ => {}
        }
        let ways = self.rules.iter().enumerate().flat_map(|(index, rule)| {
            let a = if rule.result.contains('A') {
                TYPES.into_iter().find(|a| decide(&rule.result, a) == ty)
            } else {
                (rule.result == ty).then_some(other)
            };
            Some((index, a?))
        });
        match self.rng.choice(ways.collect::<Vec<_>>()) {
            Some((rule, a)) => self.apply(rule, a, depth - 1),
            None => self.leaf(ty, depth),
        }
    }

    fn leaf(&mut self, ty: &str, depth: u32) -> String {
        let depth = depth.saturating_sub(1);
        if let Some(element) = inside(ty, "list") {
            let elements: Vec<_> =
                (0..self.rng.u32(..4)).map(|_| self.value(element, depth)).collect();
            return format!("[{}]", elements.join(", "));
        }
        if let Some(content) = inside(ty, "optional") {
            return if self.rng.u32(..4) == 0 {
                "optional.none()".into()
            } else {
                format!("optional.of({})", self.value(content, depth))
            };
        }
        // One entry only, since Go walks a map in a random order.
        if let Some((key, value)) = inside(ty, "map").and_then(|pair| pair.split_once(',')) {
            let key = match key {
                "string" if self.rng.bool() => "'k'".to_owned(),
                "int" | "uint" | "bool" | "double" => self.leaf(key, 0),
                _ => self.text("", 0),
            };
            return format!("{{{key}: {}}}", self.value(value, depth));
        }
        match ty {
            "int" => format!("({})", self.pick(leaves::INTS)),
            "uint" => self.pick(leaves::UINTS).into(),
            "double" => format!("({})", self.pick(leaves::DOUBLES)),
            "bytes" => self.pick(leaves::BYTES).into(),
            "bool" => self.rng.bool().to_string(),
            "string" => self.text("", 0),
            "dyn" if self.rng.bool() => self.pick(leaves::DYNS).into(),
            "dyn" => {
                let ty = self.pick(&TYPES);
                format!("dyn({})", self.leaf(ty, 0))
            }
            "Format" => {
                let makers = self.rules.iter().filter(|rule| rule.result == "Format");
                self.rng.choice(makers.collect::<Vec<_>>()).unwrap().template.clone()
            }
            parsed => {
                format!("{0}({1})", parsed.to_lowercase(), self.text(&parsed.to_lowercase(), 0))
            }
        }
    }

    /// A string for a function: one of its samples, now and then spliced with another.
    fn text(&mut self, function: &str, position: usize) -> String {
        let samples = leaves::texts(function, position);
        let mut text: Vec<char> = self.pick(samples).chars().collect();
        if self.rng.u32(..4) > 0 {
            return string_literal(&String::from_iter(text));
        }
        let donor: Vec<char> = self.pick(samples).chars().collect();
        let graft = donor.iter().skip(self.rng.usize(..=donor.len())).take(self.rng.usize(..3));
        let at = self.rng.usize(..=text.len());
        text.splice(at..text.len().min(at + self.rng.usize(..2)), graft.copied());
        // On a quantity with a huge exponent, kube-apiserver computes until the request times out.
        let exponent = text.iter().rev().take_while(|c| !matches!(c, 'e' | 'E')).count();
        if function.ends_with("uantity") && exponent < text.len() {
            text.truncate(text.len() - exponent.saturating_sub(3));
        }
        // Kubernetes refuses a bad literal at load; a sum reaches the function.
        format!("({} + '')", string_literal(&String::from_iter(text)))
    }
}

/// An expression that `%s` can print, and that tells all about `value`.
fn shown(ty: &str, value: &str) -> String {
    let each = |parts: &[&str]| format!("[{value}].map(s, [dyn(s.{})])", parts.join("), dyn(s."));
    match (ty, inside(ty, "list"), inside(ty, "optional")) {
        (_, Some(element), _) => format!("{value}.map(s, {})", shown(element, "s")),
        (.., Some(content)) => format!("[?{value}.optMap(s, {})]", shown(content, "s")),
        ("double" | "IP" | "CIDR", ..) => format!("string({value})"),
        ("bytes", ..) => format!("[{value}].map(s, '%x'.format([s]))"),
        ("Quantity", ..) => {
            each(&["isInteger()", "compareTo(quantity('1'))", "asApproximateFloat() * 1e9"])
        }
        ("Semver", ..) => {
            each(&["major()", "minor()", "patch()", "compareTo(semver('1.2.3-rc.2'))"])
        }
        ("URL", ..) => each(&["getScheme()", "getHost()", "getEscapedPath()", "getQuery()"]),
        ("Format", ..) => shown("optional<list<string>>", &format!("{value}.validate('A.')")),
        _ => value.to_owned(),
    }
}
