//! The fields and the entries of a value of some type.

use doorward_schema::NodeKind;

use super::{Origin, Ty};

/// What selecting a field yields.
pub(crate) struct Member<'s> {
    pub(crate) ty: Ty<'s>,
    pub(crate) presence: Presence,
}

/// In order, from the least that is known to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Presence {
    /// There is no value to select from, or only an empty one.
    Nothing,
    /// The value is null in this scenario, for this reason.
    Null(&'static str),
    /// The type has no such field.
    Unknown,
    /// It has the field, and a lookup leaves it out.
    NotKept,
    /// It has the field, which this may make absent.
    Known(Option<Absence>),
}

/// Why a field that a type has may be absent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Absence {
    Optional,
    /// It always is in this scenario. The text completes "it is absent".
    Always(&'static str),
}

impl Member<'_> {
    pub(super) fn missing(presence: Presence) -> Self {
        Self { ty: Ty::Never, presence }
    }
}

impl<'s> Ty<'s> {
    /// Of several alternatives, the one that is least likely to be an error counts.
    pub(crate) fn member(&self, name: &str) -> Member<'s> {
        let found = |ty, absence| Member { ty, presence: Presence::Known(absence) };
        match self {
            Self::Dyn => found(Self::Dyn, None),
            Self::Never | Self::Null(None) => Member::missing(Presence::Nothing),
            Self::Null(Some(why)) => Member::missing(Presence::Null(why)),
            Self::Schema(described) => described.member(name),
            Self::Map(_) => found(self.entries().1, None),
            Self::Record(record) => match record.fields.iter().find(|field| *field.name == *name) {
                Some(field) => found(field.ty.clone(), field.absence),
                None if record.fields.is_empty() && record.origin == Origin::Literal => {
                    Member::missing(Presence::Nothing)
                }
                None => Member::missing(Presence::Unknown),
            },
            Self::Union(alternatives) => {
                let members: Vec<_> = alternatives.iter().map(|ty| ty.member(name)).collect();
                let presences = || members.iter().map(|member| member.presence);
                let certain = presences().find(|it| *it == Presence::Known(None));
                let presence = certain.or(presences().max()).unwrap_or(Presence::Nothing);
                Member { ty: Self::union(members.into_iter().map(|member| member.ty)), presence }
            }
            _ => Member::missing(Presence::Unknown),
        }
    }

    /// The types of the keys and of the values of a map, or of the positions and the items of a list.
    pub(crate) fn entries(&self) -> (Self, Self) {
        match self {
            Self::Dyn => (Self::Dyn, Self::Dyn),
            Self::Tuple(items) => (Self::INT, Self::union(items.iter().cloned())),
            Self::List(item) => (Self::INT, (**item).clone()),
            Self::Map(entries) => (**entries).clone().into(),
            Self::Record(record) => {
                let key = if record.fields.is_empty() { Self::Never } else { Self::string() };
                (key, Self::union(record.fields.iter().map(|field| field.ty.clone())))
            }
            Self::Schema(described) => match described.kind() {
                NodeKind::Any => (Self::Dyn, described.entry(None)),
                NodeKind::Array(item) => (Self::INT, described.entry(Some(item))),
                NodeKind::Map(values) => (Self::string(), described.any_member(values)),
                NodeKind::Struct { .. } => (Self::string(), Self::Dyn),
                _ => (Self::Never, Self::Never),
            },
            Self::Union(alternatives) => {
                let (keys, values): (Vec<_>, Vec<_>) =
                    alternatives.iter().map(Self::entries).unzip();
                (Self::union(keys), Self::union(values))
            }
            _ => (Self::Never, Self::Never),
        }
    }

    /// The type of a loop's only variable: a list's items, or a map's keys.
    pub(crate) fn iterated(&self) -> Self {
        Self::union(self.alternatives().iter().map(|ty| {
            let (keys, values) = ty.entries();
            if ty.class().overlaps(super::Class::LIST) { values } else { keys }
        }))
    }

    /// The items of this list, however deeply it nests; or this type, if it is no list.
    pub(crate) fn through_lists(&self) -> Self {
        if self.class() == super::Class::LIST {
            self.entries().1.through_lists()
        } else {
            self.clone()
        }
    }

    /// The names that it is known to have.
    pub(crate) fn field_names(&self) -> Vec<&str> {
        let names = self.alternatives().iter().flat_map(|ty| match ty {
            Self::Schema(it) => it.node.into_iter().flat_map(|node| node.field_names()).collect(),
            Self::Record(record) => record.fields.iter().map(|field| &*field.name).collect(),
            _ => Vec::new(),
        });
        names.collect()
    }
}
