//! `AdmissionException`.

use std::sync::Arc;

use doorward_cel::Dialect;
use doorward_manifest::{Diagnostic, Manifest};

use super::common::{self, Checked, Checker, Compiler};
use super::{FrontEnd, Lowered, admission_policy};
use crate::names::{is_dns_label, is_path_segment, is_subdomain};
use crate::spec::{ExceptionSpec, OwnKind};
use crate::{Exception, Subject};

pub(super) const EXCEPTION: FrontEnd = FrontEnd {
    kind: OwnKind::EXCEPTION.kind,
    lower: |manifest, _| lower(manifest).map(Lowered::Exception),
    ..admission_policy::POLICY
};

/// Compiles an `AdmissionException`.
pub fn lower(manifest: &Manifest) -> Result<Arc<Exception>, Diagnostic> {
    let (name, spec) = common::read::<ExceptionSpec>(manifest)?;
    check(Checker(manifest), &spec)?;
    let conditions = spec.match_conditions.unwrap_or_default();
    let conditions = Compiler::new(manifest, Dialect::Doorward).conditions(&conditions)?;
    let no_time = |_| {
        manifest
            .error_at(&"spec.expires".into(), "`expires` is a time with its zone")
            .with_help("write it like 2027-03-01T00:00:00Z")
    };
    Ok(Arc::new(Exception {
        name: name.into(),
        policies: spec.policies,
        namespaces: spec.namespaces.unwrap_or_default(),
        names: spec.names.unwrap_or_default(),
        namespace_selector: spec.namespace_selector,
        object_selector: spec.object_selector.unwrap_or_default(),
        expires: spec.expires.map(|time| time.parse().map_err(no_time)).transpose()?,
        reason: spec.reason.trim().to_owned(),
        subject: Subject::of(conditions.iter().map(|it| &it.program), &[], &[]),
        conditions,
    }))
}

/// An empty list is refused wherever leaving it out would spare more objects.
fn check(check: Checker<'_>, spec: &ExceptionSpec) -> Checked {
    check.require(
        !spec.policies.is_empty(),
        "spec.policies",
        "an exception needs at least one of `policies`",
    )?;
    let policies = spec.policies.iter().map(|it| Some(&it.name));
    check.names(["policies", "name"], policies, is_subdomain, "is no policy's name")?;
    for (index, policy) in spec.policies.iter().enumerate() {
        let problem = "`rules` is empty; name some, or leave it out for the whole policy";
        let is_empty = policy.rules.as_ref().is_some_and(Vec::is_empty);
        check.require(!is_empty, &format!("spec.policies[{index}].rules"), problem)?;
    }
    check.listed(
        spec.namespaces.as_deref(),
        "spec.namespaces",
        is_dns_label,
        "a namespace's name",
    )?;
    let is_name = |name: &str| is_path_segment(name) && !name.contains('*');
    check.listed(spec.names.as_deref(), "spec.names", is_name, "an object's name")?;
    let selectors = [
        ("namespaceSelector", &spec.namespace_selector),
        ("objectSelector", &spec.object_selector),
    ];
    for (key, selector) in selectors {
        selector.iter().try_for_each(|it| check.selector(it, &format!("spec.{key}")))?;
    }
    let conditions = spec.match_conditions.as_deref().unwrap_or_default();
    check.conditions(conditions)?;
    let is_limited = spec.namespaces.is_some()
        || spec.names.is_some()
        || !conditions.is_empty()
        || selectors.iter().any(|(_, it)| it.as_ref().is_some_and(|it| !it.is_empty()));
    let problem = "this would spare every object; limit it with `namespaces`, `names`, \
        `namespaceSelector`, `objectSelector` or `matchConditions`";
    check.require(is_limited, "spec", problem)?;
    check.require(!spec.reason.trim().is_empty(), "spec.reason", "an exception needs a `reason`")
}
