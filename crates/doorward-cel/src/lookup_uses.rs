//! The ways in which expressions read their lookups.

use std::collections::BTreeSet;

use crate::layout::Nodes;
use crate::node::{LookupMethod, Node};
use crate::{Program, Variable};

/// The methods that are called on one lookup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LookupUses {
    /// Whether `get` is.
    pub gets: bool,
    /// Whether `list` is.
    pub lists: bool,
    /// Whether `list` is ever given labels.
    pub lists_by_label: bool,
    /// The positions of the indexes that `by` is given.
    pub indexes: BTreeSet<usize>,
}

impl LookupUses {
    /// How `programs` read the lookup at this position, themselves or through `variables`, which are those
    /// that they were compiled with.
    pub fn of<'p>(
        position: usize,
        programs: impl Iterator<Item = &'p Program>,
        variables: &'p [Variable],
    ) -> Self {
        let root = |it: &'p Program| (Nodes(&it.nodes), Nodes(&it.nodes).root());
        let mut pending = Vec::from_iter(programs.filter(|it| it.uses_lookups()).map(root));
        let (mut uses, mut visited) = (Self::default(), BTreeSet::new());
        while let Some((nodes, node)) = pending.pop() {
            let children = nodes.children(node);
            match *node {
                Node::Variable(index) if visited.insert(index) => {
                    pending.extend(variables.get(index).map(|it| root(&it.program)));
                }
                Node::Lookup { lookup, method, .. } if lookup as usize == position => {
                    uses.add(method, children.len());
                }
                _ => {}
            }
            pending.extend(children.into_iter().map(|child| (nodes, child)));
        }
        uses
    }

    fn add(&mut self, method: LookupMethod, arguments: usize) {
        match method {
            LookupMethod::Get => self.gets = true,
            LookupMethod::List => {
                self.lists = true;
                self.lists_by_label |= arguments == 2;
            }
            LookupMethod::By { index } => drop(self.indexes.insert(index)),
        }
    }

    /// Whether it is read by `list` or `by`, whose results any new object may join.
    pub fn searches(&self) -> bool {
        self.lists || !self.indexes.is_empty()
    }
}
