//! Tells which variables of different policies compute the same from a request.

use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use crate::layout::Nodes;
use crate::node::Node;
use crate::{Global, Variable};

/// Only so many of a policy's variables get an identity, since each is compared with those before it.
const MAX_VARIABLES: usize = 256;

/// A digest of a variable's compiled tree, and of the variables that it reads. It is 128 bits of keyed
/// SipHash, so two collide neither by chance nor by design.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity(pub(crate) [u64; 2]);

impl Identity {
    /// That of the variable at `index`, unless it reads more than the request.
    #[inline]
    pub(crate) fn of(variables: &[Variable], index: usize) -> Option<Self> {
        match variables.get(index)?.program.identity.get() {
            Some(known) => *known,
            None => Self::of_all(variables.get(..=index).filter(|_| index < MAX_VARIABLES)?),
        }
    }

    /// Computes those of all the variables, and gives the last.
    #[cold]
    fn of_all(variables: &[Variable]) -> Option<Self> {
        let mut all = Vec::new();
        for Variable { program, .. } in variables {
            // A policy pays for each of two equal variables, so only the first is shared.
            let compute = || {
                Self::compute(Nodes(&program.nodes), &all).filter(|it| !all.contains(&Some(*it)))
            };
            let identity = *program.identity.get_or_init(compute);
            all.push(identity);
        }
        all.pop()?
    }

    fn compute(nodes: Nodes<'_>, earlier: &[Option<Self>]) -> Option<Self> {
        static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let (mut text, mut pending) = (String::new(), vec![nodes.root()]);
        while let Some(node) = pending.pop() {
            match node {
                Node::Variable(index) => write!(text, "{:?}", (*earlier.get(*index)?)?),
                Node::Global(
                    Global::Object | Global::OldObject | Global::Request | Global::Now,
                ) => {
                    write!(text, "{node:?}")
                }
                Node::Global(_) | Node::Lookup { .. } | Node::Authorizer { .. } => return None,
                // These hold their children, and so the positions of variables, themselves.
                Node::List(items) => {
                    write!(text, "List{:?}", Vec::from_iter(items.iter().map(|it| it.optional)))
                }
                Node::Map(map) => {
                    let optional = Vec::from_iter(map.entries.iter().map(|(_, it)| it.optional));
                    write!(text, "Map{:?}", (&map.type_name, optional))
                }
                _ => write!(text, "{node:?}"),
            }
            .ok()?;
            text.push(';');
            pending.extend(nodes.children(node));
        }
        Some(Self([0_u8, 1].map(|half| SECRET.hash_one((half, &text)))))
    }
}
