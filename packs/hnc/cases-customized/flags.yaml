name: MUT-1 a name outside the pattern is left alone
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: legacy}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Namespace, metadata: {name: legacy}}
---
name: MUT-1 the pattern is not grouped, as in HNC
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: ax}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Namespace, metadata: {name: ax, labels: {hnc.x-k8s.io/included-namespace: 'true'}}}
---
name: HC-1 a name outside the pattern
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: legacy}
    spec: {}
expect: {allowed: false, code: 403, message: does not match}
---
name: HC-3 managed keys
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {labels: [{key: example.com/tier, value: web}], annotations: [{key: example.org/note, value: 'any text!'}]}
expect: {allowed: true}
---
name: HC-3 a key must be a qualified name
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {labels: [{key: example.com/a b, value: '1'}]}
expect: {allowed: false, code: 422, field: spec.labels}
---
name: HC-3 a label value must be valid
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {labels: [{key: example.com/a, value: b c}]}
expect: {allowed: false, code: 422, field: 'spec.labels[example.com/a]'}
---
name: HC-3 labels and annotations have their own patterns
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {annotations: [{key: example.com/tier, value: web}]}
expect: {allowed: false, code: 422}
---
name: ANC-2 managed keys
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    spec: {labels: [{key: example.com/tier, value: web}], annotations: [{key: example.org/note, value: 'any text!'}]}
expect: {allowed: true}
---
name: ANC-2 a label value must be valid
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    spec: {labels: [{key: example.com/a, value: b c}]}
expect: {allowed: false, code: 422}
---
name: HC-10 a selector sees the managed labels that the move brings (Q1)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {example.com/tier: web}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/select: 'example.com/tier=web'}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 409}
---
name: HC-3 the first bad entry is named, whether for its key or its value
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {labels: [{key: example.com/a, value: b c}, {key: x, value: '1'}]}
expect: {allowed: false, code: 422, field: 'spec.labels[example.com/a]'}
---
name: ANC-2 the first bad entry is named, whether for its key or its value
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: b, namespace: a}
    spec: {labels: [{key: example.com/a, value: b c}, {key: x, value: '1'}]}
expect: {allowed: false, code: 422, field: 'spec.labels[example.com/a]'}
---
name: HC-2 a parent outside the pattern
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: a}
    spec: {parent: c}
expect: {allowed: false, code: 403, message: does not match}
---
name: ANC-4 a name outside the pattern
request:
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    metadata: {name: c, namespace: a}
    spec: {}
expect: {allowed: false, code: 403, message: does not match}
