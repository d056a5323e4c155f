name: MUT-1 a managed namespace gets the included label
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {hnc.x-k8s.io/included-namespace: 'true'}}}
---
name: MUT-1 an update that drops the label gets it back
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {x: '1'}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {hnc.x-k8s.io/included-namespace: 'true'}}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {x: '1', hnc.x-k8s.io/included-namespace: 'true'}}}
---
name: MUT-1 a name that is yet to be generated counts as managed
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {generateName: a-}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Namespace, metadata: {generateName: a-, labels: {hnc.x-k8s.io/included-namespace: 'true'}}}
---
name: MUT-1 an excluded namespace is left alone
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: kube-public}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Namespace, metadata: {name: kube-public}}
---
name: MUT-1 applies to the controller too
request:
  user: {username: 'system:serviceaccount:hnc-system:default'}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {hnc.x-k8s.io/included-namespace: 'true'}}}
---
name: MUT-1 but does not hold up its subnamespaces
request:
  user: {username: 'system:serviceaccount:hnc-system:default'}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
expect:
  allowed: true
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
---
name: An ordinary creation needs no lookup
unavailable: [Namespace, HierarchyConfiguration, SubjectAccessReview]
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: true}
---
name: NS-1 an excluded namespace cannot get the label
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {hnc.x-k8s.io/included-namespace: 'true'}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
expect: {allowed: false, code: 403, message: remove the label}
---
name: NS-1 it may keep a label that it has
request:
  operation: UPDATE
  object:
    apiVersion: v1
    kind: Namespace
    metadata: {name: kube-system, labels: {hnc.x-k8s.io/included-namespace: 'true', x: '1'}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {hnc.x-k8s.io/included-namespace: 'true'}}}
expect: {allowed: true}
---
name: NS-1 it may lose the label
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: kube-system, labels: {hnc.x-k8s.io/included-namespace: 'true'}}}
expect: {allowed: true}
---
name: NS-2 the label must be true
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {hnc.x-k8s.io/included-namespace: 'false'}}}
expect: {allowed: false, code: 403, message: 'to "true"'}
---
name: NS-2 a wrong value that stays as it was passes
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {hnc.x-k8s.io/included-namespace: 'false', x: '1'}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {hnc.x-k8s.io/included-namespace: 'false'}}}
expect: {allowed: true}
---
name: NS-3 is dropped, so a name in an external tree is free (Q8)
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: ext, labels: {outer.tree.hnc.x-k8s.io/depth: '1'}, annotations: {hnc.x-k8s.io/managed-by: other-tool}}
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: outer}}
expect: {allowed: true}
---
name: NS-4 a child cannot become external
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/managed-by: other-tool}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: false, code: 403, message: its parent a}
---
name: NS-4 nor can a subnamespace
request:
  operation: UPDATE
  object:
    apiVersion: v1
    kind: Namespace
    metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a, hnc.x-k8s.io/managed-by: other-tool}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
expect: {allowed: false, code: 403}
---
name: NS-4 a root can
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: a}, spec: {}}
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {hnc.x-k8s.io/managed-by: other-tool}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: true}
---
name: NS-4 HNC as the manager is not external
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/managed-by: hnc.x-k8s.io}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: true}
---
name: NS-4 the parent cannot be read
unavailable: [HierarchyConfiguration]
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/managed-by: other-tool}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: false, code: 503}
---
name: NS-5 a tree label cannot be added
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
expect: {allowed: false, code: 403, message: a.tree.hnc.x-k8s.io/depth}
---
name: NS-5 nor changed
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '2'}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
expect: {allowed: false, code: 403}
---
name: NS-5 nor removed
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
expect: {allowed: false, code: 403}
---
name: NS-5 nor added with an empty value (Q10)
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: ''}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: false, code: 403}
---
name: NS-5 other labels may change
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', x: '1'}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
expect: {allowed: true}
---
name: EX-1 the controller sets tree labels
request:
  operation: UPDATE
  user: {username: 'system:serviceaccount:hnc-system:default'}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: true}
---
name: EX-1 another account in its namespace may not (Q11)
request:
  operation: UPDATE
  user: {username: 'system:serviceaccount:hnc-system:other', groups: ['system:serviceaccounts:hnc-system', 'system:masters']}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: false, code: 403}
---
name: NS-6 a subnamespace goes by its anchor
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: a}}
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
expect: {allowed: false, code: 403, message: kubectl delete subnamespaceanchor b -n a}
---
name: NS-6 one without an anchor can be deleted
state:
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {name: b, namespace: other}}
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
expect: {allowed: true}
---
name: NS-6 the anchor cannot be read
unavailable: [SubnamespaceAnchor]
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
expect: {allowed: false, code: 503}
---
name: NS-7 the parent of a subnamespace stays
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: false, code: 403, message: such as b}
---
name: NS-7 unless it allows cascading deletion
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {allowCascadingDeletion: true}
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: true}
---
name: NS-7 or an ancestor does
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: mid}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: mid}
  spec: {parent: top}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: top}
  spec: {allowCascadingDeletion: true}
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: true}
---
name: NS-7 the search for that ends at a loop
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: a}, spec: {parent: c}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: c}, spec: {parent: a}}
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: false, code: 403}
---
name: NS-7 full children and terminating subnamespaces do not count
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: c}, spec: {parent: a}}
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}, deletionTimestamp: '2025-01-01T00:00:00Z'}
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: true}
---
name: NS-7 the children cannot be read
unavailable: [Namespace]
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: false, code: 503}
---
name: NS-7 the ancestors cannot be read
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
unavailable: [HierarchyConfiguration]
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: false, code: 503}
---
name: NS-4 a namespace that is no longer managed has no parent
state:
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: kube-public}
  spec: {parent: a}
request:
  operation: UPDATE
  object: {apiVersion: v1, kind: Namespace, metadata: {name: kube-public, annotations: {hnc.x-k8s.io/managed-by: other}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: kube-public}}
expect: {allowed: true}
---
name: NS-7 a subnamespace that is no longer managed does not count
state:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: kube-public
    annotations: {hnc.x-k8s.io/subnamespace-of: a}
request:
  operation: DELETE
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: a}}
expect: {allowed: true}
