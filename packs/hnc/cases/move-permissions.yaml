name: HC-11 joining a tree takes permissions on the parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-b, namespace: b}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
request:
  user: {username: alice}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 401, message: 'in a, which is the new parent'}
---
name: HC-11 joining with them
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
  user: {username: alice}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-11 leaving takes permissions on the root
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: top}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: top}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-a, namespace: a}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {}}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 401, message: 'in top, which is the root'}
---
name: HC-11 leaving with them
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: top}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: top}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-top, namespace: top}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {}}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-11 changing trees takes the old root
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: top}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: top}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-c, namespace: c}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: alice}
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
expect: {allowed: false, code: 401, message: in top}
---
name: HC-11 and the new parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: top}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: top}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-top, namespace: top}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: alice}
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
expect: {allowed: false, code: 401, message: in c}
---
name: HC-11 changing trees with both
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: top}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: top}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-top, namespace: top}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-c, namespace: c}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: alice}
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
expect: {allowed: true}
---
name: HC-11 a move within a tree takes the nearest common ancestor
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: top}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: top}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: c}
  spec: {parent: top}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-a, namespace: a}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-c, namespace: c}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: alice}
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
expect: {allowed: false, code: 401, message: 'in top, which is the nearest'}
---
name: HC-11 which may be the old parent
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: top}}
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: top}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: c}, spec: {parent: a}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: mover}
  rules: [{apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [update]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: mover-a, namespace: a}
  roleRef: {kind: ClusterRole, name: mover}
  subjects: [{kind: User, name: alice}]
- {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {parent: a}}
request:
  operation: UPDATE
  user: {username: alice}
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
expect: {allowed: true}
---
name: HC-11 leaving an excluded parent takes no permissions
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-system}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: b}
  spec: {parent: kube-system}
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {}}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: kube-system}
expect: {allowed: true}
---
name: HC-11 the review cannot be made
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
unavailable: [SubjectAccessReview]
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 503}
---
name: HC-12 an orphan drops its missing parent freely
state:
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: b}
  spec: {parent: gone}
request:
  operation: UPDATE
  user: {username: alice}
  object: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {name: hierarchy, namespace: b}, spec: {}}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: gone}
expect: {allowed: true}
---
name: HC-12 an orphan needs permissions on its new parent (Q3)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: b}
  spec: {parent: gone}
request:
  operation: UPDATE
  user: {username: alice}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: gone}
expect: {allowed: false, code: 401}
