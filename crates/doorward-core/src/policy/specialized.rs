//! A Kubernetes policy's validations, with an object of its `paramKind` folded into them.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use doorward_cel::Variable;
use doorward_json::Document;

use super::{Policy, Validation};
use crate::cluster::identity;

/// A policy is specialized for the first few objects that it meets. It runs as compiled for others.
const MAX_OBJECTS: usize = 8;

/// Folding copies the parts that it reads, and it runs while a request waits.
const MAX_OBJECT_BYTES: usize = 64 << 10;

pub(crate) struct Specialized {
    params: Arc<Document>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) validations: Vec<Validation>,
}

/// For each object, the version that was used last.
pub(crate) type Specializations = [ArcSwapOption<Specialized>; MAX_OBJECTS];

impl Policy {
    /// The validations for this very version of `params`, if it pays to have them.
    pub(crate) fn specialized(&self, params: &Arc<Document>) -> Option<Arc<Specialized>> {
        if self.param_kind.is_none() || params.heap_size() > MAX_OBJECT_BYTES {
            return None;
        }
        for slot in &self.specializations {
            match slot.load_full() {
                Some(held) if Arc::ptr_eq(&held.params, params) => return Some(held),
                Some(held) if identity(&held.params) != identity(params) => {}
                // A large cache gives a new copy at each read.
                Some(held) if held.params == *params => return Some(held),
                _ => {
                    let new = Some(Arc::new(self.specialize(params)));
                    slot.store(new.clone());
                    return new;
                }
            }
        }
        None
    }

    fn specialize(&self, params: &Arc<Document>) -> Specialized {
        let mut variables = Vec::with_capacity(self.variables.len());
        for Variable { name, program } in &self.variables {
            let program = program.specialized(params, &variables);
            variables.push(Variable { name: name.clone(), program });
        }
        let mut validations = self.validations.clone();
        for check in validations.iter_mut().flat_map(|validation| &mut validation.checks) {
            check.expression = check.expression.specialized(params, &variables);
        }
        Specialized { params: Arc::clone(params), variables, validations }
    }
}
