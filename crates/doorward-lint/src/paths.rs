//! Checks the paths that are written outside CEL: a lookup's `fields`, and `fieldPath`.

use doorward_manifest::{FieldPath, Segment};
use doorward_schema::NodeKind;

use crate::Id;
use crate::expressions::Expressions;
use crate::finding::Findings;
use crate::rules::Target;
use crate::types::{Class, Presence, Resource, Ty, explain_unknown_field};

pub(crate) fn check(
    expressions: &Expressions<'_>,
    targets: &[Target],
    lookups: &[Vec<Resource>],
    findings: &mut Findings<'_>,
) {
    for (index, kinds) in lookups.iter().enumerate() {
        let list = FieldPath::from("spec.lookups").index(index).key("fields");
        let count = findings.manifest.get(&list).and_then(|it| it.as_array()).map_or(0, Vec::len);
        (0..count).for_each(|position| check_path(&list.index(position), kinds.iter(), findings));
    }
    for check in expressions.checks() {
        let path = FieldPath::from(check.path.as_str()).key("fieldPath");
        check_path(&path, targets.iter().map(|target| &target.objects), findings);
    }
}

/// Checks the path that is written at `place`, which may pass through lists without a position.
fn check_path<'s>(
    place: &FieldPath,
    kinds: impl Iterator<Item = &'s Resource>,
    findings: &mut Findings<'_>,
) {
    let Some(written) = findings.manifest.get(place).and_then(|it| it.as_str()) else { return };
    // No field of an object begins with a capital, so this is a label, as other webhooks give them.
    let is_only_shown = place.segments().last() == Some(&Segment::Key("fieldPath".into()));
    if is_only_shown && written.starts_with(char::is_uppercase) {
        return;
    }
    let mut types: Vec<Ty<'s>> = kinds.map(|kind| kind.ty(None)).collect();
    let mut owner = "the object".to_owned();
    for segment in FieldPath::from(without_expressions(written).as_str()).segments() {
        let name = match segment {
            Segment::Key(name) if !name.contains('{') => name,
            // A computed step may be several, unless it is the position in a list.
            _ if types.iter().all(|ty| ty.class() == Class::LIST) => continue,
            _ => return,
        };
        let containers: Vec<_> = types.iter().map(Ty::through_lists).collect();
        // The key of a label may have dots.
        let is_map =
            |ty: &Ty<'s>| matches!(ty, Ty::Schema(it) if matches!(it.kind(), NodeKind::Map(_)));
        if is_only_shown && containers.iter().any(is_map) {
            return;
        }
        let members = containers.iter().map(|ty| ty.member(name));
        types = members
            .filter(|it| matches!(it.presence, Presence::Known(_)))
            .map(|it| it.ty)
            .collect();
        if types.is_empty() && !containers.is_empty() {
            let (message, help) =
                explain_unknown_field(&owner, name, &containers.iter().collect::<Vec<_>>());
            let span = written.rfind(&**name).map_or(0..written.len(), |at| at..at + name.len());
            let diagnostic = findings.manifest.error_in_string(place, span, message);
            return findings.add(
                Id::UnknownField,
                help.into_iter().fold(diagnostic, |it, help| it.with_help(help)),
            );
        }
        owner = format!("`{name}`");
    }
}

/// The template with `{}` in place of each expression, which may have dots and brackets of its own.
fn without_expressions(template: &str) -> String {
    let mut parts = template.split('{');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + "{}" + part.split_once('}').map_or("", |(_, rest)| rest))
}
