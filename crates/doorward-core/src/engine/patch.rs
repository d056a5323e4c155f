//! One mutation: from an expression's value to the changed object.

use std::borrow::Cow;
use std::fmt::Display;

use doorward_cel::{Evaluator, Program, Value};
use doorward_json::{Document, Draft, Operation, PatchError, apply_patch};
use doorward_schema::DecodeError;

use super::host::PolicyHost;
use super::literals::{check_configuration, check_operand};
use super::report::Failure;
use super::run::{POLICY_BUDGET, fault};
use crate::kind::join_api_version;
use crate::spec::PatchType;
use crate::{FaultKind, KindRef, PolicyKind};

impl<'a> PolicyHost<'a> {
    /// The object after mutation number `index`, unless that has nothing to do.
    pub(super) fn patched(
        &self,
        index: usize,
        patch_type: PatchType,
        program: &'a Program,
    ) -> Result<Option<Document>, Failure> {
        // Each mutation evaluates the variables anew, as they may read the object.
        let mut evaluator = Evaluator::new(self.arena, self, &self.policy.variables, POLICY_BUDGET);
        let value = evaluator
            .eval(program)
            .map_err(|error| self.failure(error, program, "mutations", index))?;
        let mutation = Mutation { host: self, index };
        let object = match patch_type {
            PatchType::JsonPatch => mutation.json_patch(value)?,
            PatchType::ApplyConfiguration => Some(mutation.apply_configuration(value)?),
        };
        object.map(|object| mutation.settle(object)).transpose()
    }
}

struct Mutation<'a, 'h> {
    host: &'h PolicyHost<'a>,
    index: usize,
}

impl<'a> Mutation<'a, '_> {
    fn json_patch(&self, value: Value<'a>) -> Result<Option<Document>, Failure> {
        let list = value
            .as_list()
            .ok_or_else(|| self.fault(self.host.wrong_type(value, "list of JSONPatch")))?;
        if list.is_empty() {
            return Ok(None);
        }
        let mut operations: Vec<_> =
            list.iter().map(|operation| self.operation(operation)).collect::<Result<_, _>>()?;
        // In kube-apiserver a test for null always fails.
        let is_doomed = |operation: &Operation<'_>| {
            !self.is_doorward() && matches!(operation, Operation::Test { value: Draft::Null, .. })
        };
        let doomed = operations.iter().position(is_doomed);
        operations.truncate(doomed.map_or(usize::MAX, |position| position + 1));
        let mut object = Draft::from(self.host.object.get());
        match apply_patch(&mut object, operations) {
            Ok(()) if doomed.is_some() => return Ok(None),
            Ok(()) => {}
            // A `test` is a condition: when it fails, the mutation is not for this object.
            Err(PatchError::TestFailed(_)) => return Ok(None),
            Err(error) => return Err(self.fault(format_args!("JSON Patch: {error}"))),
        }
        let object = self.freeze(&object)?;
        self.prove(&object)?;
        Ok(Some(object))
    }

    fn operation(&self, value: Value<'a>) -> Result<Operation<'a>, Failure> {
        let fields = value
            .as_map()
            .filter(|_| value.struct_type() == Some("JSONPatch") || self.is_doorward());
        let fields = fields.ok_or_else(|| self.fault(self.host.wrong_type(value, "JSONPatch")))?;
        let text = |key| fields.get(Value::String(key)).and_then(Value::as_str).unwrap_or_default();
        // kube-apiserver skips whatever comes before the first slash, and so changes another field.
        let pointer = |key| match text(key) {
            path if self.is_doorward() && !(path.is_empty() || path.starts_with('/')) => {
                Err(self.fault(format_args!("the {key} {path:?} must begin with a slash")))
            }
            path => Ok(Cow::Borrowed(path)),
        };
        let operand = || {
            let value = fields.get(Value::String("value")).unwrap_or(Value::Null);
            self.draft(value, check_operand)
        };
        let path = pointer("path")?;
        Ok(match text("op") {
            "add" => Operation::Add { path, value: operand()? },
            "remove" => Operation::Remove { path },
            "replace" => Operation::Replace { path, value: operand()? },
            "move" => Operation::Move { from: pointer("from")?, path },
            "copy" => Operation::Copy { from: pointer("from")?, path },
            "test" => Operation::Test { path, value: operand()? },
            other => return Err(self.fault(format_args!("JSON Patch: Unexpected kind: {other}"))),
        })
    }

    /// The value as JSON. In Kubernetes' kind it must also pass `check`.
    fn draft(
        &self,
        value: Value<'a>,
        check: fn(Value<'_>) -> Result<(), String>,
    ) -> Result<Draft<'a>, Failure> {
        let draft = value.to_draft().map_err(|error| self.fault(error))?;
        if !self.is_doorward() {
            check(value).map_err(|error| self.fault(error))?;
        }
        Ok(draft)
    }

    /// The API server answers a patch whose result it cannot decode with a 500 that names nobody, even
    /// under `Ignore`.
    fn prove(&self, object: &Document) -> Result<(), Failure> {
        let (before, after) = (self.host.object.get(), object.root());
        if after.as_object().is_none()
            || ["apiVersion", "kind"].iter().any(|key| before.get(key) != after.get(key))
        {
            return Err(
                self.undecodable("a mutation may not change the object's apiVersion or kind")
            );
        }
        let (group, version, kind) = self.host.request.kind();
        let Some(schema) = self.host.reads.catalog().schema(group, version, kind) else {
            return Ok(());
        };
        match schema.check_change(before, after) {
            Ok(()) => Ok(()),
            // The API server drops an unknown field from a webhook's patch, and it may know this one.
            Err(DecodeError::UnknownField { .. }) if self.is_doorward() => Ok(()),
            Err(DecodeError::UnknownField { .. }) => {
                self.schema()?.check_change(before, after).map_err(|error| self.undecodable(error))
            }
            Err(error) => Err(self.undecodable(error)),
        }
    }

    fn apply_configuration(&self, value: Value<'a>) -> Result<Document, Failure> {
        if value.struct_type() != Some("Object")
            && !(self.is_doorward() && value.as_map().is_some())
        {
            return Err(self.fault(self.host.wrong_type(value, "value of type Object")));
        }
        let configuration =
            self.draft(value, check_configuration)?.freeze().map_err(|error| self.fault(error))?;
        let (schema, object) = (self.schema()?, self.host.object.get());
        let merged = if self.is_doorward() {
            schema.apply_tolerantly(object, configuration.root())
        } else {
            schema.apply(object, configuration.root())
        };
        self.freeze(&merged.map_err(|error| self.fault(error))?)
    }

    /// kube-apiserver decodes and defaults the object after each mutation of its own kind. An
    /// `AdmissionPolicy` changes only what it says.
    fn settle(&self, object: Document) -> Result<Document, Failure> {
        if self.is_doorward() {
            return Ok(object);
        }
        let (group, version, kind) = self.host.request.kind();
        let known = self.host.reads.catalog().schema(group, version, kind);
        let schema = known.map_or_else(|| self.schema(), Ok)?;
        self.freeze(&schema.settle(self.host.object.get(), object.root()))
    }

    fn freeze(&self, edited: &Draft<'_>) -> Result<Document, Failure> {
        edited.freeze_over(self.host.object.get()).map_err(|error| self.fault(error))
    }

    fn schema(&self) -> Result<doorward_schema::Schema, Failure> {
        let (group, version, kind) = self.host.request.kind();
        let reads = self.host.reads;
        reads
            .schema(KindRef::new(&join_api_version(group, version), kind))
            .map_err(|unknown| reads.failure(unknown))
    }

    fn is_doorward(&self) -> bool {
        self.host.policy.kind == PolicyKind::Doorward
    }

    fn fault(&self, message: impl Display) -> Failure {
        fault(FaultKind::Evaluation, &format!("mutations[{}]", self.index), message.to_string())
    }

    fn undecodable(&self, message: impl Display) -> Failure {
        fault(FaultKind::Undecodable, &format!("mutations[{}]", self.index), message.to_string())
    }
}
