name: Deleting the configuration is leaving the tree (Q4)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
request:
  operation: DELETE
  user: {username: alice}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 401}
---
name: Deleting it with permissions on the root (Q4)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-a, namespace: a}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
request:
  operation: DELETE
  user: {username: alice}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: A subnamespace cannot leave that way (Q4)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
request:
  operation: DELETE
  user: {username: admin, groups: ['system:masters']}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 409}
---
name: It goes freely with its namespace, even below a halted one (Q4)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: gone}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, deletionTimestamp: '2025-01-01T00:00:00Z'}}
request:
  operation: DELETE
  user: {username: alice}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: Annotating a namespace as a subnamespace is a move (Q5)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: false, code: 401}
---
name: So is creating it that way (Q5)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
request:
  user: {username: alice}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
expect: {allowed: false, code: 401}
---
name: So is waking the annotation of an external namespace (Q5)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
  oldObject:
    apiVersion: v1
    kind: Namespace
    metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a, hnc.x-k8s.io/managed-by: other-tool}}
expect: {allowed: false, code: 401}
---
name: The annotation with permissions on the parent (Q5)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-a, namespace: a}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: true}
---
name: The annotation cannot close a loop (Q5)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: a}, spec: {parent: b}}
request:
  operation: UPDATE
  user: {username: admin, groups: ['system:masters']}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: false, code: 409}
---
name: The annotation cannot overwrite an object (Q5)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  operation: UPDATE
  user: {username: admin, groups: ['system:masters']}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: false, code: 409}
---
name: Naming the present parent moves nothing (Q5)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
expect: {allowed: true}
---
name: Nor does removing the annotation (Q5)
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: v1, kind: Namespace, metadata: {name: b}}
  oldObject: {apiVersion: v1, kind: Namespace, metadata: {name: b, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
expect: {allowed: true}
---
name: The annotation means nothing on an excluded namespace (Q5)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
request:
  object: {apiVersion: v1, kind: Namespace, metadata: {name: kube-public, annotations: {hnc.x-k8s.io/subnamespace-of: a}}}
expect: {allowed: true}
