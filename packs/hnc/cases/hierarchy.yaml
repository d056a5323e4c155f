name: HC-1 none in an excluded namespace
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: kube-system}
    spec: {}
expect: {allowed: false, code: 403, message: excluded}
---
name: HC-1 to 11 a managed namespace gets a managed parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-2 an excluded namespace is no parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: kube-system}
expect: {allowed: false, code: 403, field: spec.parent}
---
name: HC-3 no annotation is managed by default
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {annotations: [{key: x, value: '1'}]}
expect: {allowed: false, code: 422, field: spec.annotations}
---
name: HC-4 a namespace that was not seen before is no reason to refuse
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: unseen}
    spec: {parent: ''}
expect: {allowed: true}
---
name: HC-5 nothing changes below a missing parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: gone}
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a, allowCascadingDeletion: true}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 403, message: 'a -> gone'}
---
name: HC-5 nor below a loop
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: a}, spec: {parent: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: admin, groups: ['system:masters']}
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: c}, spec: {}}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: c}
    spec: {parent: a}
expect: {allowed: false, code: 403, message: 'a -> b -> a'}
---
name: HC-5 nor below an excluded parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: kube-system}
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
request:
  operation: UPDATE
  user: {username: admin, groups: ['system:masters']}
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {}}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 403}
---
name: HC-5 a member of the loop can break it
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: a}, spec: {parent: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: admin, groups: ['system:masters']}
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {}}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-6 an external namespace has no parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/managed-by: other-tool}}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 403, message: other-tool}
---
name: HC-6 it can be one
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {hnc.x-k8s.io/managed-by: other-tool}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-7 a subnamespace cannot move
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: c}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 409, message: must stay a}
---
name: HC-7 it can change the rest, with no review
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
request:
  user: {username: alice}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a, allowCascadingDeletion: true}
expect: {allowed: true}
---
name: HC-8 the parent must exist
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: gone}
expect: {allowed: false, code: 403, message: create it first}
---
name: HC-8 a missing parent may stay
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: b}
  spec: {parent: gone}
request:
  operation: UPDATE
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: gone}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: gone}
expect: {allowed: true}
---
name: HC-9 no namespace is its own parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {parent: a}
expect: {allowed: false, code: 409, message: 'a -> a'}
---
name: HC-9 nor the child of a descendant, even before the tree labels show it
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: c}, spec: {parent: b}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {parent: c}
expect: {allowed: false, code: 409, message: 'a -> c -> b -> a'}
---
name: EX-1 the controller may write a loop
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: a}, spec: {parent: b}}
request:
  user: {username: 'system:serviceaccount:hnc-system:default'}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: The tree cannot be read
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
unavailable: [Namespace]
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 503}
---
name: The parents cannot be read
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
unavailable: [HierarchyConfiguration]
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 503}
---
name: HC-2 comes before HC-3
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {parent: kube-system, labels: [{key: x, value: '1'}]}
expect: {allowed: false, code: 403}
---
name: HC-3 comes before HC-9
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {parent: a, labels: [{key: x, value: '1'}]}
expect: {allowed: false, code: 422, field: spec.labels}
---
name: HC-9 no loop runs through a namespace that is no longer managed
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-public}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: b}
  spec: {parent: kube-public}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: kube-public}
  spec: {parent: a}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {parent: b}
expect: {allowed: true}
