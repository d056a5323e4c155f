//! What mutations read and write, which tells whether their order can matter.

use doorward_cel::{FieldRead, Global, Outline, Program};
use doorward_core::Policy;
use doorward_core::spec::{LabelSelector, PatchType, ReinvocationPolicy};

use super::{PatchOperation, is_index, leaves};

/// The parts of the object that mutations may read and write.
#[derive(Default)]
pub(crate) struct Footprint {
    reads: Vec<FieldRead>,
    writes: Vec<Write>,
    /// The paths at or below which they may put a value. A write can also remove those beside them.
    sets: Vec<Vec<String>>,
}

struct Write {
    /// It ends at a list, since a change in one can move its other items.
    path: Vec<String>,
    /// Whether the maps on the way may come or go with it.
    changes_parents: bool,
}

impl Write {
    fn new(path: &[String], changes_parents: bool) -> Self {
        Self {
            path: path.iter().take_while(|it| !is_index(it)).cloned().collect(),
            changes_parents,
        }
    }

    fn is_seen_by(&self, read: &FieldRead) -> bool {
        let is_always_there =
            matches!(&read.path[..], [only] if only == "metadata") || read.path.is_empty();
        read.sees(&self.path)
            || self.changes_parents && !is_always_there && self.path.starts_with(&read.path)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.path.starts_with(&other.path) || other.path.starts_with(&self.path)
    }

    /// Elsewhere the API server fills in defaults and drops empty values, once a placed mutation has run.
    fn is_stored_as_written(&self) -> bool {
        matches!(&self.path[..], [a, b, ..] if a == "metadata" && (b == "labels" || b == "annotations"))
    }

    /// A default can depend on any field under the same top-level key, as a Service's
    /// `externalTrafficPolicy` does on its `type`.
    fn has_defaults_seen_by(&self, read: &FieldRead) -> bool {
        let top = self.path.first().filter(|key| *key != "metadata");
        !self.is_stored_as_written()
            && (self.is_seen_by(read)
                || top.is_some_and(|top| read.path.first() == Some(top))
                    && !(read.is_presence_test && read.path.len() == 1))
    }
}

impl Footprint {
    /// That of a policy's mutations, with its conditions and the selectors that see the object's labels.
    pub(crate) fn of<'s>(
        policy: &Policy,
        selectors: impl IntoIterator<Item = &'s LabelSelector>,
    ) -> Self {
        let mut all = Self::default();
        for mutation in &policy.mutations {
            let (Self { reads, writes, sets }, needed) = Self::of_mutation(policy, mutation);
            all.reads.extend(reads.into_iter().chain(needed));
            all.writes.extend(writes);
            all.sets.extend(sets);
        }
        all.reads.extend(policy.conditions.iter().flat_map(|it| object_reads(&it.program, policy)));
        let keys = selectors.into_iter().flat_map(LabelSelector::keys);
        all.reads
            .extend(keys.map(|key| read(&["metadata", "labels", key].map(str::to_owned), false)));
        // Any later change makes it run again.
        if policy.reinvocation_policy == ReinvocationPolicy::IfNeeded {
            all.reads.push(read(&[], false));
        }
        all
    }

    /// That of one mutation, and the parts that must be there for its patch to apply.
    fn of_mutation(
        policy: &Policy,
        (patch_type, program): &(PatchType, Program),
    ) -> (Self, Vec<FieldRead>) {
        let mut it = Self { reads: object_reads(program, policy), ..Self::default() };
        let mut needed = Vec::new();
        let is_known = match patch_type {
            PatchType::ApplyConfiguration => program.outlines(&policy.variables).map(|outlines| {
                for (path, _) in outlines.iter().flat_map(|outline| leaves(&[], outline)) {
                    it.writes.push(Write::new(&path, true));
                    it.sets.push(path);
                }
            }),
            PatchType::JsonPatch => {
                PatchOperation::alternatives(program, policy).and_then(|patches| {
                    patches.iter().flatten().try_for_each(|PatchOperation { op, path, value }| {
                        match op.as_str() {
                            "test" => it.reads.push(read(path, false)),
                            "add" | "replace" | "remove" => {
                                it.writes.push(Write::new(path, op == "remove"))
                            }
                            _ => return None,
                        }
                        let set = value.iter().flat_map(|value| leaves(path, value));
                        it.sets.extend(set.map(|(path, _)| path));
                        needed.push(read(path.split_last()?.1, true));
                        Some(())
                    })
                })
            }
        };
        if is_known.is_none() {
            it.writes.push(Write::new(&[], true));
            it.sets.push(Vec::new());
        }
        (it, needed)
    }

    /// Whether running the two in the other order could give another result.
    pub(crate) fn interferes_with(&self, other: &Self) -> bool {
        self.sees(other.writes.iter())
            || other.sees(self.writes.iter())
            || self.writes.iter().any(|ours| other.writes.iter().any(|it| ours.overlaps(it)))
    }

    pub(crate) fn may_set_label(&self, key: &str) -> bool {
        let label = ["metadata", "labels", key];
        self.sets.iter().any(|path| path.iter().zip(label).all(|(step, key)| step == key))
    }

    /// Whether it reads or replaces a write of `placed`, which the API server has completed by then.
    pub(crate) fn sees_defaults_of(&self, placed: &Self) -> bool {
        placed.writes.iter().any(|write| {
            self.reads.iter().any(|read| write.has_defaults_seen_by(read))
                || !write.is_stored_as_written() && self.writes.iter().any(|it| it.overlaps(write))
        })
    }

    fn sees<'w>(&self, mut writes: impl Iterator<Item = &'w Write>) -> bool {
        writes.any(|write| self.reads.iter().any(|read| write.is_seen_by(read)))
    }
}

/// The position of a mutation that a second run of the policy might make differently.
pub(super) fn not_idempotent(policy: &Policy) -> Option<usize> {
    let each: Vec<_> =
        policy.mutations.iter().map(|it| Footprint::of_mutation(policy, it).0).collect();
    each.iter().zip(&policy.mutations).enumerate().position(|(index, (own, mutation))| {
        let mut others = each.iter().enumerate().filter(|(other, _)| *other != index);
        others.any(|(_, other)| own.sees(other.writes.iter()))
            || own.sees(own.writes.iter()) && !has_one_effect(policy, mutation)
    })
}

/// Whether a patch sets the same constants whenever it sets any, as one that fills in a default does.
fn has_one_effect(policy: &Policy, (_, program): &(PatchType, Program)) -> bool {
    let effect = |patch: &Vec<PatchOperation>| -> Option<Vec<_>> {
        let leaves =
            patch.iter().flat_map(|it| it.value.iter().flat_map(|value| leaves(&it.path, value)));
        let constant = |(path, value)| match value {
            Outline::Constant(value) => Some((path, value.root().to_string())),
            Outline::Field(global, from) if global != Global::Object => {
                Some((path, format!("{global:?}{from:?}")))
            }
            _ => None,
        };
        leaves.map(constant).collect()
    };
    let effects = PatchOperation::alternatives(program, policy)
        .and_then(|patches| patches.iter().map(effect).collect::<Option<Vec<_>>>());
    effects.is_some_and(|mut effects| {
        effects.retain(|effect| !effect.is_empty());
        effects.dedup();
        effects.len() < 2
    })
}

fn object_reads(program: &Program, policy: &Policy) -> Vec<FieldRead> {
    let mut reads = program.field_reads(&policy.variables);
    reads.retain(|read| read.global == Global::Object);
    reads
}

fn read(path: &[String], is_presence_test: bool) -> FieldRead {
    FieldRead { global: Global::Object, path: path.to_vec(), is_presence_test }
}
