//! A controller finds the objects that it made by comparing them with its template. If a mutation
//! changes one, the controller makes another, and so on without end.

use doorward_cel::Unknown;
use doorward_json::{Draft, Json};
use doorward_schema::split_api_version;

use super::host::PolicyHost;
use super::reads::Reads;
use crate::cluster::{Origin, Target};
use crate::review::Request;

/// A resource of the group `apps` that holds a copy of its owner's template.
pub struct TemplateCopy {
    /// Such as `replicasets`.
    pub resource: &'static str,
    owners: &'static [&'static str],
    /// The copy, and what must agree with it.
    fields: &'static [&'static [&'static str]],
    warning: &'static str,
}

/// The resources whose templates no mutation may change.
pub const TEMPLATE_COPIES: [TemplateCopy; 2] = [
    TemplateCopy {
        resource: "replicasets",
        owners: &["Deployment"],
        fields: &[&["spec", "template"], &["spec", "selector"]],
        warning: "left the pod template of this ReplicaSet alone, or its Deployment would make new \
            ones without end; mutate the Deployment or its pods",
    },
    TemplateCopy {
        resource: "controllerrevisions",
        owners: &["DaemonSet", "StatefulSet"],
        fields: &[&["data"]],
        warning: "left the data of this ControllerRevision alone, or its owner would make new ones \
            without end; mutate the owner or its pods",
    },
];

/// The user names under which kube-controller-manager makes these writes.
const CONTROLLERS: [&str; 5] = [
    "system:kube-controller-manager",
    "system:serviceaccount:kube-system:cronjob-controller",
    "system:serviceaccount:kube-system:daemon-set-controller",
    "system:serviceaccount:kube-system:deployment-controller",
    "system:serviceaccount:kube-system:statefulset-controller",
];

impl PolicyHost<'_> {
    /// `mutated` with the template that it came with, and a warning, if a controller owns that.
    pub(super) fn with_controlled_template<'a>(
        &'a self,
        mutated: Json<'a>,
    ) -> Result<Option<(Draft<'a>, &'static str)>, Unknown> {
        let (resource, original) = (self.request.resource, self.request.object);
        let is_requested =
            |copy: &&TemplateCopy| copy.resource == resource.resource && resource.group == "apps";
        let Some(copy) = TEMPLATE_COPIES.iter().find(is_requested) else { return Ok(None) };
        let changes_copy = copy.is_controlled(original) && copy.differs(original, mutated);
        if !(changes_copy && self.is_trusted(copy)?) {
            return Ok(None);
        }
        let mut restored = Draft::from(mutated);
        copy.fields.iter().for_each(|path| restored.copy_member(path, original));
        Ok(Some((restored, copy.warning)))
    }

    /// Anybody can write an owner reference, so one alone must not exempt a tenant's template.
    fn is_trusted(&self, copy: &TemplateCopy) -> Result<bool, Unknown> {
        let Request { object, old_object: old, .. } = *self.request;
        Ok(!old.is_null() && !copy.differs(old, object)
            || self.reads.is_by_a_controller(self.request)?)
    }
}

impl Reads<'_> {
    /// Whether a request's owner references can be believed: its user is a controller, or could act as one.
    pub(super) fn is_by_a_controller(&self, request: &Request<'_>) -> Result<bool, Unknown> {
        let user = request.user();
        if self.cluster.origin() != Origin::ApiServer
            || CONTROLLERS.contains(&&*user.username)
            || user.groups.iter().any(|group| group == "system:masters")
        {
            return Ok(true);
        }
        // A controller under another name may write these in every namespace.
        let everywhere = Target::Resource {
            group: request.resource.group.to_owned(),
            resource: request.resource.resource.to_owned(),
            subresource: String::new(),
            namespace: String::new(),
            name: String::new(),
            field_selector: String::new(),
            label_selector: String::new(),
        };
        Ok(self.review_access(user, "create", everywhere)?.allowed)
    }
}

/// The group and the kind of the owner that an object names as its controller.
pub(super) fn controller_of(object: Json<'_>) -> Option<(&str, &str)> {
    let mut owners = object.items_at(&["metadata", "ownerReferences"]);
    let owner =
        owners.find(|owner| owner.get("controller").and_then(Json::as_bool) == Some(true))?;
    Some((split_api_version(owner.text_at(&["apiVersion"])).0, owner.text_at(&["kind"])))
}

impl TemplateCopy {
    fn is_controlled(&self, object: Json<'_>) -> bool {
        controller_of(object)
            .is_some_and(|(group, kind)| group == "apps" && self.owners.contains(&kind))
    }

    fn differs(&self, one: Json<'_>, other: Json<'_>) -> bool {
        self.fields.iter().any(|path| one.at(path) != other.at(path))
    }
}
