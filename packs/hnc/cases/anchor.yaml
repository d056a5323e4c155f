name: ANC-1 the name must suit a namespace
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b.c, namespace: a}}
expect: {allowed: false, code: 422, field: metadata.name}
---
name: ANC-1 to 5 a new name in a managed namespace
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: true}
---
name: ANC-2 no label is managed by default
request:
  operation: UPDATE
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    spec: {labels: [{key: x, value: '1'}]}
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: false, code: 422, field: spec.labels}
---
name: ANC-2 does not block a deletion (Q9)
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    spec: {labels: [{key: x, value: '1'}]}
    status: {status: Ok}
expect: {allowed: true}
---
name: ANC-3 no anchor in an excluded namespace
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: kube-system}}
expect: {allowed: false, code: 403, message: does not manage kube-system}
---
name: ANC-4 no anchor for an excluded name
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: kube-public, namespace: a}}
expect: {allowed: false, code: 403, message: would not manage kube-public}
---
name: ANC-3 to 5 do not apply to an update
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-public}}
request:
  operation: UPDATE
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: kube-public, namespace: kube-system}}
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: kube-public, namespace: kube-system}}
expect: {allowed: true}
---
name: ANC-5 the name is taken
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: false, code: 409}
---
name: ANC-5 by a subnamespace of another parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: other}}
expect: {allowed: false, code: 409}
---
name: ANC-5 by a subnamespace that is terminating
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}, deletionTimestamp: '2025-01-01T00:00:00Z'}
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: false, code: 409}
---
name: ANC-5 a lost anchor can be put back
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: true}
---
name: ANC-5 the namespace cannot be read
unavailable: [Namespace]
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: false, code: 503}
---
name: ANC-6 a subnamespace with a child stays
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: c}, spec: {parent: b}}
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    status: {status: Ok}
expect: {allowed: false, code: 403, message: such as c}
---
name: ANC-6 unless an ancestor allows cascading deletion
state:
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {allowCascadingDeletion: true}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: c}, spec: {parent: b}}
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    status: {status: Ok}
expect: {allowed: true}
---
name: ANC-6 a leaf can go
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    status: {status: Ok}
expect: {allowed: true}
---
name: ANC-6 an anchor in conflict takes nothing along
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: c}, spec: {parent: b}}
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    status: {status: Conflict}
expect: {allowed: true}
---
name: ANC-6 the children cannot be read
unavailable: [HierarchyConfiguration]
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    status: {status: Ok}
expect: {allowed: false, code: 503}
---
name: ANC-6 a subnamespace is a child before it has a HierarchyConfiguration
state:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: c
    annotations: {hnc.x-k8s.io/subnamespace-of: b}
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    status: {status: Ok}
expect: {allowed: false, code: 403, message: such as c}
---
name: ANC-6 a child that is no longer managed does not count
state:
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: kube-public}
  spec: {parent: b}
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    status: {status: Ok}
expect: {allowed: true}
---
name: ANC-6 the subnamespaces cannot be read
unavailable: [Namespace]
request:
  operation: DELETE
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    status: {status: Ok}
expect: {allowed: false, code: 503}
---
name: ANC-2 comes before ANC-3
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: kube-system}
    spec: {annotations: [{key: x, value: '1'}]}
expect: {allowed: false, code: 422, field: spec.annotations}
---
name: EX-1 the controller may write any anchor
request:
  user: {username: 'system:serviceaccount:hnc-system:default'}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: kube-system}
    spec: {}
expect: {allowed: true}
---
name: ANC-5 by an anchor whose namespace has not been made yet
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: other}}
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: false, code: 409, message: other has an anchor for the namespace b}
---
name: ANC-5 not by an anchor that is being deleted, or that HNC ignores
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: other, deletionTimestamp: '2026-01-01T00:00:00Z'}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: kube-public}}
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: true}
---
name: ANC-5 not by an anchor that has lost the name to this parent
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: other}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: true}
---
name: ANC-5 the other anchors cannot be read
unavailable: [SubnamespaceAnchor]
request:
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
expect: {allowed: false, code: 503}
