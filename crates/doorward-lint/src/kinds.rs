//! Checks the kinds that lookups, `paramKind` and objects name.

use doorward_core::{BUILT_IN_GROUPS, KindRef, TemplateKind, is_kubernetes_group};
use doorward_manifest::{Diagnostic, FieldPath, Manifest, nearest};
use doorward_schema::{Catalog, Kind, NodeKind};

use crate::finding::{Findings, did_you_mean};
use crate::served::Group;
use crate::types::Resource;
use crate::{Finding, Id, Served, Severity};

/// Why a kind is not served.
struct Unserved {
    /// `apiVersion` or `kind`.
    key: &'static str,
    message: String,
    help: String,
    /// Whether a kind is served that was probably meant.
    is_misspelt: bool,
}

impl Unserved {
    /// `path` leads to the mapping that has the `apiVersion` and the `kind`.
    fn diagnostic(self, manifest: &Manifest, path: &FieldPath) -> Diagnostic {
        manifest.error_at(&path.key(self.key), self.message).with_help(self.help)
    }
}

/// `Ok(None)` if it cannot be told.
fn find<'s>(kind: &KindRef, served: &'s Served) -> Result<Option<&'s Kind>, Unserved> {
    let (group, name, catalog) = (kind.group(), kind.kind(), &served.catalog);
    if let Some(known) = catalog.kind(group, kind.version(), name) {
        return Ok(Some(known));
    }
    let state = served.group(group, |it| it.kind == name);
    if matches!(state, Group::Unchecked) {
        return Ok(None);
    }
    let message = format!("`{}` has no kind `{name}`", kind.api_version());
    let in_group = || catalog.in_group(group);
    let by_name = |it: &&Kind| it.kind == name;
    let by_other_name =
        |it: &&Kind| [&it.plural, &it.singular].iter().any(|it| it.eq_ignore_ascii_case(name));
    let misspelt = in_group().find(by_other_name).map(|it| &*it.kind);
    let misspelt = misspelt.or_else(|| nearest(name, in_group().map(|it| &*it.kind)));
    let elsewhere = in_group().find(by_name).or_else(|| catalog.iter().find(by_name));
    let is_misspelt = in_group().any(|it| it.kind == name)
        || misspelt.is_some()
        || BUILT_IN_GROUPS.contains(group);
    let (key, help) = match (elsewhere, misspelt) {
        (Some(known), _) => ("apiVersion", did_you_mean(&known.api_version())),
        (None, Some(meant)) => ("kind", did_you_mean(meant)),
        (None, None) => ("kind", served.crd_help().to_owned()),
    };
    Err(Unserved { key, message, help, is_misspelt })
}

/// Checks that one of `extraKinds` is served, and has a field at its path.
pub(crate) fn check_template(
    workload: &TemplateKind,
    path: &str,
    served: &Served,
    findings: &mut Findings<'_>,
) {
    let resource = resolve(&workload.kind, path, false, served, findings);
    let Some(mut node) = resource.root() else { return };
    for key in &workload.path {
        match node.field(key) {
            Some((field, _)) => node = field,
            None if matches!(node.kind(), NodeKind::Struct { is_open: false }) => {
                let message = format!(
                    "{} has no field `{key}` here, so no template is checked",
                    workload.kind.kind()
                );
                let help = nearest(key, node.field_names())
                    .map_or("give the path of its pod template".to_owned(), did_you_mean);
                return findings.at(Id::UnknownField, &format!("{path}.path"), message, help);
            }
            None => return,
        }
    }
}

/// The objects of a kind that a policy reads. `path` is where it is named.
pub(crate) fn resolve(
    kind: &KindRef,
    path: &str,
    is_optional: bool,
    served: &Served,
    findings: &mut Findings<'_>,
) -> Resource {
    if kind.is_discovery() {
        return Resource::new(None, Vec::new(), Some(false));
    }
    let known = match find(kind, served) {
        Err(unserved) if is_optional && !unserved.is_misspelt => Ok(None),
        known => known,
    };
    let known = known.map_err(|it| it.diagnostic(findings.manifest, &path.into()));
    let resource = served.resource(kind, known.clone().ok().flatten().map(|it| it.namespaced));
    match known {
        Err(diagnostic) => findings.add(Id::UnknownKind, diagnostic),
        Ok(_) if !resource.has_schema => {
            let message = format!("the fields of {kind} are not checked");
            findings.at(Id::NoSchema, path, message, served.crd_help());
        }
        Ok(_) => {}
    }
    resource
}

/// A warning for an object in one of Kubernetes' own groups whose kind is not served. No rule would match
/// it, and no lookup find it.
pub fn unknown_object(object: &Manifest, catalog: &Catalog) -> Option<Finding> {
    let kind = KindRef::new(object.text("/apiVersion"), object.text("/kind"));
    // This also has the kinds that only subresources take.
    let is_known = catalog.kind(kind.group(), kind.version(), kind.kind()).is_some()
        || catalog.schema(kind.group(), kind.version(), kind.kind()).is_some();
    if is_known || !is_kubernetes_group(kind.group()) {
        return None;
    }
    let unserved = find(&kind, &Served::offline(catalog.clone())).err()?;
    let finding = Finding::new(Id::UnknownKind, unserved.diagnostic(object, &FieldPath::root()));
    Some(Finding { severity: Severity::Warning, ..finding })
}
