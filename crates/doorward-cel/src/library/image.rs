//! References to container images, as a container runtime reads them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::{Function, arguments, cut};
use crate::Value;
use crate::error::{NO_OVERLOAD, Outcome};
use crate::value::OpaqueType;
use crate::value::text::excerpt;

/// Its parts are the registry, the repository, the tag, the digest, and all of them as one text.
static IMAGE: OpaqueType = OpaqueType::textual("doorward.Image");

const DOCKER_HUB: &str = "docker.io";
const MAX_NAME_BYTES: usize = 255;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::linear(&["image(string) -> Image"], |cx, args| {
        arguments!(args => [Value::String(text)]);
        let invalid = || format!("{} is not a reference to an image", excerpt(text));
        let reference = Reference::parse(text);
        let Reference { registry, repository, tag, digest } =
            reference.ok_or_else(|| cx.error("invalid image reference", invalid()))?;
        let mark = |mark, part: &str| if part.is_empty() { "" } else { mark };
        let whole = [registry, "/", &repository, mark(":", tag), tag, mark("@", digest), digest];
        let [registry, tag, digest] = [registry, tag, digest].map(Value::String);
        let parts = [registry, cx.string(&repository)?, tag, digest, cx.concat(whole.into_iter())?];
        Ok(IMAGE.wrap(cx.arena, &parts))
    }),
    Function::linear(&["isImage(string) -> bool"], |_, args| {
        arguments!(args => [Value::String(text)]);
        Ok(Value::Bool(Reference::parse(text).is_some()))
    }),
    Function::new(&["Image.registry() -> string"], |_, args| part(args, 0)),
    Function::new(&["Image.repository() -> string"], |_, args| part(args, 1)),
    Function::new(&["Image.tag() -> string"], |_, args| part(args, 2)),
    Function::new(&["Image.digest() -> string"], |_, args| part(args, 3)),
];

fn part<'a>(args: &[Value<'a>], index: usize) -> Outcome<'a> {
    arguments!(args => [image]);
    IMAGE.parts(&image)?.get(index).copied().ok_or(NO_OVERLOAD)
}

/// A reference with what it leaves out filled in.
struct Reference<'t> {
    registry: &'t str,
    repository: Cow<'t, str>,
    tag: &'t str,
    digest: &'t str,
}

/// The grammar of a registry, a repository, a tag and a digest.
static GRAMMAR: LazyLock<[Option<Regex>; 4]> = LazyLock::new(|| {
    let label = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
    let component = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    [
        format!(r"(?:{label}(?:\.{label})*|\[[a-fA-F0-9:]+\])(?::[0-9]+)?"),
        format!("{component}(?:/{component})*"),
        "[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}".to_owned(),
        "[a-zA-Z][a-zA-Z0-9]*(?:[-_+.][a-zA-Z][a-zA-Z0-9]*)*:[a-fA-F0-9]{32,}".to_owned(),
    ]
    .map(|pattern| Regex::new(&format!("^(?:{pattern})$")).ok())
});

impl<'t> Reference<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let (tagged, digest) = cut(text, '@');
        let (name, tag) = match tagged.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (tagged, None),
        };
        let is_host = |first: &str| {
            first == "localhost" || first.contains(|it: char| matches!(it, '.' | ':' | 'A'..='Z'))
        };
        let (registry, repository) = match name.split_once('/') {
            Some(("index.docker.io", rest)) => (DOCKER_HUB, rest),
            Some((first, rest)) if is_host(first) => (first, rest),
            _ => (DOCKER_HUB, name),
        };
        let mut parts = [Some(registry), Some(repository), tag, digest].into_iter().zip(&*GRAMMAR);
        let is_valid = name.len() <= MAX_NAME_BYTES
            && parts.all(|(part, grammar)| {
                part.is_none_or(|part| grammar.iter().any(|it| it.is_match(part)))
            });
        is_valid.then(|| Self {
            registry,
            repository: match registry == DOCKER_HUB && !repository.contains('/') {
                true => format!("library/{repository}").into(),
                false => repository.into(),
            },
            tag: tag.unwrap_or(if digest.is_some() { "" } else { "latest" }),
            digest: digest.unwrap_or_default(),
        })
    }
}
