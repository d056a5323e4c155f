//! Compiles `lookups`.

use std::collections::BTreeSet;
use std::sync::Arc;

use doorward_cel::{Expected, Global, LookupUses, Scope};
use doorward_json::Projection;
use doorward_manifest::{Diagnostic, FieldPath, Segment};

use super::consistency;
use crate::KindRef;
use crate::cluster::Index;
use crate::formats::common::{Checker, Compiler};
use crate::names::is_dns_label;
use crate::policy::{LookedUpKind, Lookup, metadata};
use crate::serializable::Digest;
use crate::spec::{Consistency, LookupSpec};

impl Compiler<'_> {
    pub(super) fn lookup(&self, spec: &LookupSpec, path: &str) -> Result<Lookup, Diagnostic> {
        let kinds = match (&spec.api_version, &spec.kind, &spec.kinds) {
            (Some(api_version), Some(kind), None) => vec![KindRef::new(api_version, kind)],
            (None, None, Some(kinds)) => kinds.iter().map(KindRef::from).collect(),
            _ => {
                let message =
                    "a lookup has `apiVersion` and `kind`, or else `kinds` or `kindsFrom`";
                return Err(self.manifest.error_at(&path.into(), message));
            }
        };
        let named = spec.fields.as_ref().map(|it| self.projection(it, path, spec.kinds.is_some()));
        let named = named.transpose()?;
        let globals = &[Global::Object, Global::Params];
        let scope = Scope { globals, authorizer: false, ..self.scope(Expected::List) };
        let looked_up = |kind: KindRef| {
            Checker(self.manifest).kind(&kind, path)?;
            consistency::check(Checker(self.manifest), spec, &kind, path)?;
            let fields = named.clone().or_else(|| kind.is_secret().then(secret_without_data));
            let index = |(name, source): (&String, &String)| {
                let program = self.program(&format!("{path}.indexes[{name}]"), source, scope)?;
                Ok(Arc::new(Index::new(name, program, fields.clone(), self.params.as_ref())))
            };
            let indexes = spec.indexes.iter().map(index).collect::<Result<_, Diagnostic>>()?;
            Ok(LookedUpKind { kind, fields, indexes, id: Digest::default() })
        };
        let kinds = kinds.into_iter().map(looked_up).collect::<Result<_, Diagnostic>>()?;
        let (listed, path) = (spec.namespaces.as_deref(), format!("{path}.namespaces"));
        Checker(self.manifest).listed(listed, &path, is_dns_label, "a namespace's name")?;
        let namespaces =
            BTreeSet::from_iter(listed.into_iter().flatten().map(|it| Arc::from(&**it)));
        let namespaces = Vec::from_iter(namespaces);
        Ok(Lookup {
            name: spec.name.clone(),
            consistency: spec.consistency.unwrap_or(Consistency::Cached),
            is_explicit: spec.consistency.is_some(),
            is_optional: spec.optional == Some(true),
            is_listed_by_label: false,
            uses: LookupUses::default(),
            namespaces,
            kinds,
        })
    }

    fn projection(
        &self,
        fields: &[String],
        path: &str,
        several_kinds: bool,
    ) -> Result<Projection, Diagnostic> {
        let mut projection = metadata(&["name", "namespace", "uid", "labels"]);
        if several_kinds {
            projection.keep(&["apiVersion"]);
            projection.keep(&["kind"]);
        }
        for (index, field) in fields.iter().enumerate() {
            let steps = FieldPath::from(field.as_str());
            let keys = steps.segments().iter().map(|segment| match segment {
                Segment::Key(key) if !matches!(&**key, "" | "*") => Some(&**key),
                _ => None,
            });
            let keys: Vec<&str> = keys.collect::<Option<_>>().unwrap_or_default();
            let message = "a field is a path of keys, such as `spec.ports.name`; it passes through lists without `[]`";
            let path = format!("{path}.fields[{index}]");
            Checker(self.manifest).require(!keys.is_empty(), &path, message)?;
            projection.keep(&keys);
        }
        Ok(projection)
    }
}

fn secret_without_data() -> Projection {
    let mut projection = Projection::everything();
    projection.leave_out(&["data"]);
    projection.leave_out(&["stringData"]);
    // `kubectl apply` copies the data here.
    let last_applied = "kubectl.kubernetes.io/last-applied-configuration";
    projection.leave_out(&["metadata", "annotations", last_applied]);
    projection
}
