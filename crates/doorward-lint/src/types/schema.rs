//! The parts of objects, as their schemas describe them.

use doorward_core::KindRef;
use doorward_json::{Kept, Projection};
use doorward_schema::{Node, NodeKind, Schema};

use super::{Absence, Member, Presence, Ty, ordinary};
use crate::check::ValueId;

/// The objects of one kind.
pub(crate) struct Resource {
    /// `None` if it may be any.
    pub(crate) kind: Option<KindRef>,
    /// The built-in schema and the cluster's may both apply.
    schemas: Vec<Schema>,
    /// Whether more than the metadata is known.
    pub(crate) has_schema: bool,
    pub(crate) is_namespaced: Option<bool>,
}

impl Resource {
    pub(crate) fn new(
        kind: Option<KindRef>,
        schemas: Vec<Schema>,
        is_namespaced: Option<bool>,
    ) -> Self {
        let has_schema = !schemas.is_empty();
        let schemas = if has_schema { schemas } else { vec![Schema::untyped()] };
        Self { kind, schemas, has_schema, is_namespaced }
    }

    /// Empty if it may be any.
    pub(crate) fn kind_name(&self) -> &str {
        self.kind.as_ref().map_or("", KindRef::kind)
    }

    /// The first schema that applies.
    pub(crate) fn root(&self) -> Option<Node<'_>> {
        self.schemas.first().map(Schema::root)
    }

    /// The type of an object of which only the fields in `kept` may be read.
    pub(crate) fn ty<'s>(&'s self, kept: Option<&'s Projection>) -> Ty<'s> {
        let root = |schema: &'s Schema| {
            Ty::Schema(Described {
                node: Some(schema.root()),
                resource: self,
                path: ValueId::ROOT,
                kept,
            })
        };
        Ty::union(self.schemas.iter().map(root))
    }
}

/// One part of an object.
#[derive(Clone, Copy)]
pub(crate) struct Described<'s> {
    /// `None` where the schema allows anything.
    pub(super) node: Option<Node<'s>>,
    pub(crate) resource: &'s Resource,
    /// Stands for the keys that lead to it from the object.
    path: ValueId,
    /// What a lookup keeps of it, if not all.
    kept: Option<&'s Projection>,
}

impl PartialEq for Described<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
            && self.kept.map(std::ptr::from_ref) == other.kept.map(std::ptr::from_ref)
            && (!self.is_object() || std::ptr::eq(self.resource, other.resource))
    }
}

impl<'s> Described<'s> {
    pub(crate) fn kind(self) -> NodeKind<'s> {
        self.node.map_or(NodeKind::Any, Node::kind)
    }

    /// Whether it is the whole object.
    pub(crate) fn is_object(self) -> bool {
        self.path == ValueId::ROOT
    }

    /// An item of this list, or a value of this map.
    pub(super) fn entry(self, node: Option<Node<'s>>) -> Ty<'s> {
        Ty::Schema(Self { node, path: self.path.item(), ..self })
    }

    /// The value of any member, of which nothing is known but its type.
    pub(super) fn any_member(self, node: Node<'s>) -> Ty<'s> {
        Ty::Schema(Self { node: Some(node), path: self.path.item(), kept: None, ..self })
    }

    pub(super) fn member(self, name: &str) -> Member<'s> {
        let (node, is_present) = match (self.kind(), self.node.and_then(|it| it.field(name))) {
            (_, Some((node, is_present))) => (Some(node), is_present),
            (NodeKind::Map(values), _) => (Some(values), false),
            (NodeKind::Any | NodeKind::Struct { is_open: true }, _) => (None, true),
            _ => return Member::missing(Presence::Unknown),
        };
        let kept = match self.kept.map_or(Kept::Whole, |kept| kept.child(name)) {
            Kept::Whole => None,
            Kept::Part(part) => Some(part),
            Kept::LeftOut => return Member::missing(Presence::NotKept),
        };
        let ty = match (name, self.resource.kind.as_ref().filter(|_| self.is_object())) {
            ("kind", Some(kind)) => Ty::text(kind.kind()),
            ("apiVersion", Some(kind)) => Ty::text(kind.api_version()),
            _ => Ty::Schema(Self { node, path: self.path.member(name), kept, ..self }),
        };
        let owner = self.node.map_or("", Node::type_name);
        let is_present =
            is_present || ordinary::has(self.resource, self.path.member(name), (owner, name));
        Member { ty, presence: Presence::Known((!is_present).then_some(Absence::Optional)) }
    }
}
