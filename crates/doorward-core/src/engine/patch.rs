//! One mutation: from an expression's value to the changed object.

use std::borrow::Cow;
use std::fmt::Display;

use doorward_cel::{Evaluator, Program, Value};
use doorward_json::{Document, Draft, Edit, Operation, PatchError, apply_patch};
use doorward_schema::{DecodeError, FieldError, Problem, Schema};

use super::host::PolicyHost;
use super::literals::{check_configuration, check_operand};
use super::run::{POLICY_BUDGET, fault};
use super::schemas::ClusterSchema;
use crate::policy::Patching;
use crate::spec::PatchType;
use crate::{Failure, FaultKind};

pub(super) struct Patched {
    pub(super) object: Document,
    /// A schema error that is not a fault yet.
    pub(super) issue: Option<SchemaIssue>,
}

pub(super) enum SchemaIssue {
    /// It is invalid, which a later mutation of the policy may fix.
    Invalid,
    /// It has a field that only a newer Kubernetes could know.
    UnknownField,
}

impl<'a> PolicyHost<'a> {
    /// The object after mutation number `index`, unless that has nothing to do.
    pub(super) fn patched(
        &self,
        index: usize,
        patch_type: PatchType,
        program: &'a Program,
    ) -> Result<Option<Patched>, Failure> {
        // Each mutation evaluates the variables anew, as they may read the object.
        let mut evaluator = Evaluator::new(self.arena, self, &self.policy.variables, POLICY_BUDGET);
        let value = evaluator.eval(program);
        let value = value.map_err(|error| self.failure(error, program, "mutations", index))?;
        let mutation = Mutation { host: self, index };
        let object = match patch_type {
            PatchType::JsonPatch => mutation.json_patch(value)?,
            PatchType::ApplyConfiguration => Some(mutation.apply_configuration(value)?),
        };
        let finish =
            if mutation.is_as_written() { Mutation::check_stored } else { Mutation::with_defaults };
        object.map(|object| finish(&mutation, object)).transpose()
    }

    /// The fault of a mutation whose result the API server would not store.
    pub(super) fn storage_fault(&self, index: usize, error: &FieldError) -> Failure {
        let error = self.reads.describe(error, error.summary());
        let message = format!("the API server would not store the result: {error}");
        Mutation { host: self, index }.undecodable(message)
    }
}

struct Mutation<'a, 'h> {
    host: &'h PolicyHost<'a>,
    index: usize,
}

impl<'a> Mutation<'a, '_> {
    fn json_patch(&self, value: Value<'a>) -> Result<Option<Document>, Failure> {
        let list = value.as_list().ok_or_else(|| self.wrong_type(value, "list of JSONPatch"))?;
        if list.is_empty() {
            return Ok(None);
        }
        let mut operations: Vec<_> =
            list.iter().map(|operation| self.operation(operation)).collect::<Result<_, _>>()?;
        // In kube-apiserver a test for null always fails.
        let is_null_test = |operation: &Operation<'_>| {
            !self.is_as_written() && matches!(operation, Operation::Test { value: Draft::Null, .. })
        };
        let null_test = operations.iter().position(is_null_test);
        operations.truncate(null_test.map_or(usize::MAX, |position| position + 1));
        let mut object = Draft::from(self.host.object.get());
        match apply_patch(&mut object, operations) {
            Ok(()) if null_test.is_some() => return Ok(None),
            Ok(()) => {}
            // A `test` is a condition: when it fails, the mutation is not for this object.
            Err(PatchError::TestFailed(_)) => return Ok(None),
            Err(error) => {
                let error = self.describe(&error, error.summary());
                return Err(self.fault(format_args!("JSON Patch: {error}")));
            }
        }
        let object = self.freeze(&object)?;
        self.check_decodes(&object)?;
        Ok(Some(object))
    }

    fn operation(&self, value: Value<'a>) -> Result<Operation<'a>, Failure> {
        let is_typed = value.struct_type() == Some("JSONPatch");
        let fields = value.as_map().filter(|_| is_typed || self.is_as_written());
        let fields = fields.ok_or_else(|| self.wrong_type(value, "JSONPatch"))?;
        let text = |key| fields.get(Value::String(key)).and_then(Value::as_str).unwrap_or_default();
        // kube-apiserver skips whatever comes before the first slash, and so changes another field.
        let pointer = |key| match text(key) {
            path if self.is_as_written() && !(path.is_empty() || path.starts_with('/')) => {
                let path = self.describe(format_args!("{key} {path:?}"), key);
                Err(self.fault(format_args!("the {path} must begin with a slash")))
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
            other => {
                let other = self.describe(other, "not one of RFC 6902");
                return Err(self.fault(format_args!("JSON Patch: Unexpected kind: {other}")));
            }
        })
    }

    /// The value as JSON. For the API server's patching it must also pass `check`.
    fn draft(
        &self,
        value: Value<'a>,
        check: fn(Value<'_>) -> Result<(), String>,
    ) -> Result<Draft<'a>, Failure> {
        let mut draft =
            value.to_draft().map_err(|error| self.fault(self.describe(error, error.summary())))?;
        draft.narrow_whole_numbers();
        if !self.is_as_written() {
            let summary = "a value has a type that cannot be written to an object here";
            check(value).map_err(|error| self.fault(self.describe(error, summary)))?;
        }
        Ok(draft)
    }

    /// What kube-apiserver demands of the result of its own JSON Patch.
    fn check_decodes(&self, object: &Document) -> Result<(), Failure> {
        let (before, after) = (self.host.object.get(), object.root());
        let keeps_type = ["apiVersion", "kind"].iter().all(|key| before.get(key) == after.get(key));
        if after.as_object().is_none() || !keeps_type {
            let message = "a mutation may not change the object's apiVersion or kind";
            return Err(self.undecodable(message));
        }
        if self.is_as_written() {
            return Ok(());
        }
        let undecodable =
            |error: DecodeError| self.undecodable(self.describe(&error, error.summary()));
        let Some(schema) = self.host.built_in_schema() else {
            // kube-apiserver lets this through, and then drops every label along with the bad one.
            return match Schema::untyped().check_stored(Edit::new(before, after)) {
                Err(error) if is_ill_typed_metadata(&error) => {
                    Err(self.host.storage_fault(self.index, &error))
                }
                _ => Ok(()),
            };
        };
        match schema.check_change(before, after) {
            // The cluster may be newer than the table.
            Err(error) if error.cause.problem == Problem::Unknown => {
                self.with_schema(|schema| schema.check_change(before, after).map_err(undecodable))
            }
            result => result.map_err(undecodable),
        }
    }

    /// The API server drops what it does not know from a webhook's patch, and answers what it cannot
    /// decode with a 500 that names no policy, even under `Ignore`.
    fn check_stored(&self, object: Document) -> Result<Patched, Failure> {
        let error = self.host.unstorable(self.host.object.get(), object.root());
        let issue = match error.map_err(|unknown| self.host.reads.failure(unknown))? {
            None => None,
            Some(FieldError { problem: Problem::Invalid(_), .. }) => Some(SchemaIssue::Invalid),
            Some(error) if self.host.may_be_newer(&error) => Some(SchemaIssue::UnknownField),
            Some(error) => return Err(self.host.storage_fault(self.index, &error)),
        };
        Ok(Patched { object, issue })
    }

    fn apply_configuration(&self, value: Value<'a>) -> Result<Document, Failure> {
        if value.struct_type() != Some("Object")
            && !(self.is_as_written() && value.as_map().is_some())
        {
            return Err(self.wrong_type(value, "value of type Object"));
        }
        let configuration =
            self.draft(value, check_configuration)?.freeze().map_err(|error| self.fault(error))?;
        let merge = if self.is_as_written() { Schema::apply_tolerantly } else { Schema::apply };
        self.freeze(&self.with_schema(|schema| {
            let merged = merge(schema, self.host.object.get(), configuration.root());
            merged.map_err(|error| self.fault(self.describe(&error, error.summary())))
        })?)
    }

    /// kube-apiserver decodes and defaults the object after each of its own mutations.
    fn with_defaults(&self, object: Document) -> Result<Patched, Failure> {
        let schema =
            self.host.known_schema().map_or_else(|| self.with_schema(|it| Ok(it.clone())), Ok)?;
        let object = self.freeze(&schema.settle(self.host.object.get(), object.root()))?;
        Ok(Patched { object, issue: None })
    }

    fn freeze(&self, edited: &Draft<'_>) -> Result<Document, Failure> {
        edited.freeze_over(self.host.object.get()).map_err(|error| self.fault(error))
    }

    /// A failure on the fallback for the cluster's schema is reported as the outage.
    fn with_schema<T>(
        &self,
        work: impl FnOnce(&Schema) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let outage = |unknown| self.host.reads.failure(unknown);
        let ClusterSchema { schema, failed_read } = self.host.cluster_schema().map_err(outage)?;
        work(&schema).map_err(|failure| failed_read.map_or(failure, outage))
    }

    fn describe(&self, full: impl Display, summary: impl Display) -> String {
        self.host.reads.describe(full, summary)
    }

    fn is_as_written(&self) -> bool {
        self.host.policy.semantics.patching == Patching::AsWritten
    }

    fn fault(&self, message: impl Display) -> Failure {
        fault(FaultKind::Evaluation, &format!("mutations[{}]", self.index), message.to_string())
    }

    fn wrong_type(&self, value: Value<'_>, expected: &'static str) -> Failure {
        self.fault(self.host.wrong_type(value, expected))
    }

    fn undecodable(&self, message: impl Display) -> Failure {
        fault(FaultKind::Undecodable, &format!("mutations[{}]", self.index), message.to_string())
    }
}

fn is_ill_typed_metadata(error: &FieldError) -> bool {
    matches!(error.problem, Problem::WrongType { .. } | Problem::Null)
        && error.location.summary.starts_with("metadata")
}
