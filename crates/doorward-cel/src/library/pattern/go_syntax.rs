//! Rewrites a pattern from Go's syntax to the `regex` crate's, refusing what Go refuses.
//!
//! The two look alike and differ in many corners: in Go `\d`, `\w`, `\s` and `\b` are ASCII, `\Q`
//! quotes, a stray `{` is a literal, and classes do not nest. So the whole pattern is parsed.

use std::fmt::Write;

use crate::library::time::take_digits;
use crate::value::text::clipped;

/// Go's limit on a repeat count, and on the product of nested ones.
const MAX_REPEAT: u32 = 1000;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

const CATEGORIES: &str = "Cc Cf Co L Ll Lm Lo Lt Lu M Mc Me Mn N Nd Nl No P Pc Pd Pe Pf Pi Po Ps \
                          S Sc Sk Sm So Z Zl Zp Zs";

/// A class that matches nothing.
const NOTHING: &str = r"[^\x{0}-\x{10ffff}]";

const INVALID_RANGE: &str = "invalid character class range";

type Parsed<T = ()> = Result<T, String>;

pub(super) fn translate(source: &str) -> Parsed<String> {
    let mut parser = Parser {
        source,
        rest: source,
        out: String::new(),
        last: Last::Nothing,
        copies: 1,
        outer: Vec::new(),
    };
    while !parser.rest.is_empty() {
        parser.step()?;
    }
    if parser.outer.is_empty() { Ok(parser.out) } else { Err(error("missing closing )", source)) }
}

fn error(what: &str, text: &str) -> String {
    format!("{what}: `{}`", clipped(text))
}

/// What a repetition operator would apply to.
#[derive(Clone, Copy)]
enum Last<'s> {
    Nothing,
    /// Something that already holds this many copies of its most repeated part.
    Atom(u32),
    /// Another operator, and the source from it on.
    Repeat(&'s str),
}

struct Parser<'s> {
    source: &'s str,
    rest: &'s str,
    out: String,
    last: Last<'s>,
    /// The most copies of any part of the current group, and of each group around it.
    copies: u32,
    outer: Vec<u32>,
}

impl<'s> Parser<'s> {
    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// What has been read since the rest was `start`.
    fn since(&self, start: &'s str) -> &'s str {
        start.get(..start.len() - self.rest.len()).unwrap_or(start)
    }

    fn error_since(&self, start: &'s str, what: &str) -> String {
        error(what, self.since(start))
    }

    fn atom(&mut self, text: &str) {
        self.out.push_str(text);
        self.last = Last::Atom(1);
    }

    fn literal(&mut self, code: u32) {
        match char::from_u32(code) {
            Some(c) if c.is_ascii_alphanumeric() => self.atom(c.encode_utf8(&mut [0; 4])),
            Some(_) => self.atom(&format!(r"\x{{{code:x}}}")),
            None => self.atom(NOTHING),
        }
    }

    fn step(&mut self) -> Parsed {
        let start = self.rest;
        match self.next().unwrap_or_default() {
            '(' => self.open(start)?,
            ')' => {
                let outer = self.outer.pop().ok_or_else(|| error("unexpected )", self.source))?;
                self.out.push(')');
                self.last = Last::Atom(self.copies);
                self.copies = self.copies.max(outer);
            }
            '|' => {
                self.out.push('|');
                self.last = Last::Nothing;
            }
            '^' | '$' | '.' => self.atom(self.since(start)),
            '[' => self.class(start)?,
            '*' | '+' | '?' => self.repeat(start, 1)?,
            '{' => match self.counts() {
                Some((least, Some(most))) if least > most => {
                    return Err(self.error_since(start, "invalid repeat count"));
                }
                Some((least, most)) => self.repeat(start, most.unwrap_or(least))?,
                None => self.literal('{'.into()),
            },
            '\\' => self.escape(start)?,
            c => self.literal(c.into()),
        }
        Ok(())
    }

    /// Reads `n}`, `n,}` or `n,m}`, if that is what follows.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        let count = |digits: &str| {
            let canonical = digits == "0" || digits.starts_with(|c| c != '0');
            canonical.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let (least, rest) = take_digits(self.rest);
        let (most, rest) = rest.strip_prefix(',').map_or((least, rest), take_digits);
        let counts = (count(least)?, if most.is_empty() { None } else { Some(count(most)?) });
        self.rest = rest.strip_prefix('}')?;
        Some(counts)
    }

    fn repeat(&mut self, start: &'s str, times: u32) -> Parsed {
        if times > MAX_REPEAT {
            return Err(self.error_since(start, "invalid repeat count"));
        }
        self.eat("?");
        let operator = self.since(start);
        match self.last {
            Last::Nothing => {
                return Err(error("missing argument to repetition operator", operator));
            }
            Last::Repeat(first) => {
                return Err(self.error_since(first, "invalid nested repetition operator"));
            }
            Last::Atom(copies) if copies * times > MAX_REPEAT => {
                return Err(error("invalid repeat count", operator));
            }
            Last::Atom(copies) => self.copies = self.copies.max(copies * times),
        }
        self.out.push_str(operator);
        self.last = Last::Repeat(start);
        Ok(())
    }

    fn open(&mut self, start: &'s str) -> Parsed {
        let mut flags = String::new();
        let mut is_group = true;
        if self.eat("?P<") || self.eat("?<") {
            let (name, rest) =
                self.rest.split_once('>').ok_or_else(|| error("invalid named capture", start))?;
            self.rest = rest;
            if name.is_empty() || !name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric()) {
                return Err(self.error_since(start, "invalid named capture"));
            }
        } else if self.eat("?") {
            (flags, is_group) = self.flags(start)?;
        }
        if is_group {
            let _ = write!(self.out, "(?{flags}:");
            self.outer.push(std::mem::replace(&mut self.copies, 1));
        } else if !flags.is_empty() {
            let _ = write!(self.out, "(?{flags})");
        }
        self.last = Last::Nothing;
        Ok(())
    }

    /// Reads flags up to `:` or `)`, and tells whether a group follows. Go lets a flag repeat.
    fn flags(&mut self, start: &'s str) -> Parsed<(String, bool)> {
        let (mut on, mut off, mut negated) = (String::new(), String::new(), false);
        loop {
            match self.next() {
                Some(flag @ ('i' | 'm' | 's' | 'U')) => {
                    on.retain(|known| known != flag);
                    off.retain(|known| known != flag);
                    if negated { &mut off } else { &mut on }.push(flag);
                }
                Some('-') if !negated => negated = true,
                Some(end @ (':' | ')')) if !negated => return Ok((on, end == ':')),
                Some(end @ (':' | ')')) if !off.is_empty() => {
                    return Ok((format!("{on}-{off}"), end == ':'));
                }
                _ => return Err(self.error_since(start, "invalid or unsupported Perl syntax")),
            }
        }
    }

    /// What follows a backslash outside a class.
    fn escape(&mut self, start: &'s str) -> Parsed {
        let assertions = [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")];
        if let Some((_, assertion)) = assertions.into_iter().find(|(letter, _)| self.eat(letter)) {
            self.atom(assertion);
        } else if self.eat("Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            quoted.chars().for_each(|c| self.literal(c.into()));
        } else if let Some(class) = self.named_class(start)? {
            self.atom(&class);
        } else {
            let code = self.escaped_character(start)?;
            self.literal(code);
        }
        Ok(())
    }

    /// A Perl or Unicode class, if one follows the backslash.
    fn named_class(&mut self, start: &'s str) -> Parsed<Option<String>> {
        let Some(letter) = self.rest.chars().next().filter(|c| "dDsSwWpP".contains(*c)) else {
            return Ok(None);
        };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let name = self.unicode_name(start)?;
                negated ^= name.starts_with('^');
                let members = unicode_members(name.strip_prefix('^').unwrap_or(name));
                members.ok_or_else(|| self.error_since(start, INVALID_RANGE))?
            }
        };
        Ok(Some(format!("[{}{members}]", if negated { "^" } else { "" })))
    }

    fn unicode_name(&mut self, start: &'s str) -> Parsed<&'s str> {
        let before = self.rest;
        if self.next() != Some('{') {
            return Ok(self.since(before));
        }
        let (name, rest) = self.rest.split_once('}').ok_or_else(|| error(INVALID_RANGE, start))?;
        self.rest = rest;
        Ok(name)
    }

    fn escaped_character(&mut self, start: &'s str) -> Parsed<u32> {
        let octal_follows = |rest: &str| rest.starts_with(|c: char| c.is_digit(8));
        let next = self.next().ok_or_else(|| error("trailing backslash at end of expression", ""));
        let code = match next? {
            // A lone digit would be a back-reference.
            first @ '0'..='7' if first == '0' || octal_follows(self.rest) => {
                let mut code = first.to_digit(8);
                for _ in 0..2 {
                    if octal_follows(self.rest) {
                        let digit = self.next().and_then(|c| c.to_digit(8));
                        code = code.zip(digit).map(|(code, digit)| code * 8 + digit);
                    }
                }
                code
            }
            'x' => self.hexadecimal(),
            'a' => Some(0x07),
            'f' => Some(0x0c),
            'n' => Some(0x0a),
            'r' => Some(0x0d),
            't' => Some(0x09),
            'v' => Some(0x0b),
            c => (c.is_ascii() && !c.is_ascii_alphanumeric()).then_some(c.into()),
        };
        code.ok_or_else(|| self.error_since(start, "invalid escape sequence"))
    }

    fn hexadecimal(&mut self) -> Option<u32> {
        if !self.eat("{") {
            let (high, low) = (self.next()?, self.next()?);
            return Some(high.to_digit(16)? * 16 + low.to_digit(16)?);
        }
        let mut code = None;
        while !self.eat("}") {
            let more = code.unwrap_or(0) * 16 + self.next()?.to_digit(16)?;
            code = Some((more <= u32::from(char::MAX)).then_some(more)?);
        }
        code
    }

    fn class(&mut self, start: &'s str) -> Parsed {
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        // The first member may be `]`.
        loop {
            class.push_str(&self.class_member(start)?);
            if self.eat("]") {
                self.atom(&(class + "]"));
                return Ok(());
            }
        }
    }

    fn class_member(&mut self, class_start: &'s str) -> Parsed<String> {
        let start = self.rest;
        if let Some((name, rest)) = start.strip_prefix("[:").and_then(|rest| rest.split_once(":]"))
        {
            self.rest = rest;
            let known = POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name));
            let written = known.then(|| self.since(start).to_owned());
            return written.ok_or_else(|| self.error_since(start, INVALID_RANGE));
        }
        if self.eat("\\")
            && let Some(class) = self.named_class(start)?
        {
            return Ok(class);
        }
        self.rest = start;
        let low = self.class_character(class_start)?;
        let is_range = self.rest.len() > 1 && !self.rest.starts_with("-]") && self.eat("-");
        let high = if is_range { self.class_character(class_start)? } else { low };
        if high < low {
            return Err(self.error_since(start, INVALID_RANGE));
        }
        // Surrogates are in no text, and the `regex` crate cannot name them.
        let inward =
            |code: u32, nearest: u32| if char::from_u32(code).is_some() { code } else { nearest };
        let (low, high) = (inward(low, 0xe000), inward(high, 0xd7ff));
        Ok(if low <= high { format!(r"\x{{{low:x}}}-\x{{{high:x}}}") } else { NOTHING.to_owned() })
    }

    fn class_character(&mut self, class_start: &str) -> Parsed<u32> {
        let start = self.rest;
        match self.next().ok_or_else(|| error("missing closing ]", class_start))? {
            '\\' => self.escaped_character(start),
            c => Ok(c.into()),
        }
    }
}

/// The members of a general category or a script. Go knows no aliases, and is case-sensitive.
fn unicode_members(name: &str) -> Option<String> {
    match name {
        "Any" => Some(r"\x{0}-\x{10ffff}".to_owned()),
        "C" => Some(r"\p{Cc}\p{Cf}\p{Co}".to_owned()),
        "Cs" => Some(NOTHING.to_owned()),
        _ if CATEGORIES.split(' ').any(|category| category == name) => {
            Some(format!(r"\p{{gc={name}}}"))
        }
        _ => {
            unicode_script::Script::from_full_name(name)?;
            let script = format!(r"\p{{sc={name}}}");
            regex_syntax::parse(&script).is_ok().then_some(script)
        }
    }
}
