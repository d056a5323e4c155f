name: HC-10 a Role would replace one in the subtree
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {b.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 409, message: the Role r in c would be overwritten by the one in a}
---
name: HC-10 so would one from further up
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: Namespace, metadata: {name: top}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: top}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: top}}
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
name: HC-10 comes before the access review
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  user: {username: alice}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 409}
---
name: HC-10 copies and other kinds are no clash
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {b.tree.hnc.x-k8s.io/depth: '1'}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: r, namespace: c, labels: {hnc.x-k8s.io/inherited-from: old}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: b}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-10 a selector that picks the moved subtree clashes (Q1)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {b.tree.hnc.x-k8s.io/depth: '1'}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: b}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 409}
---
name: HC-10 a selector that leaves it out does not (Q1)
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {b.tree.hnc.x-k8s.io/depth: '1'}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: '!b'}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-10 depths are those after the move
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {b.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {b.tree.hnc.x-k8s.io/depth: '1'}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/select: 'a.tree.hnc.x-k8s.io/depth=2'}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 409}
---
name: HC-10 the old ancestors no longer count
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: old, labels: {old.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {old.tree.hnc.x-k8s.io/depth: '1'}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: old}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: b}
  spec: {parent: old}
request:
  operation: UPDATE
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
  oldObject:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: old}
expect: {allowed: true}
---
name: HC-10 the objects cannot be read
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
unavailable: [Role]
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: false, code: 503}
---
name: HC-10 nothing comes from an ancestor that is no longer managed
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- {apiVersion: v1, kind: Namespace, metadata: {name: kube-public}}
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HierarchyConfiguration
  metadata: {name: hierarchy, namespace: a}
  spec: {parent: kube-public}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: kube-public}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
---
name: HC-10 nothing goes to a descendant that is no longer managed
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: kube-public
    labels: {kube-public.tree.hnc.x-k8s.io/depth: '0', b.tree.hnc.x-k8s.io/depth: '1'}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: kube-public}}
request:
  user: {username: admin, groups: ['system:masters']}
  object:
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    metadata: {name: hierarchy, namespace: b}
    spec: {parent: a}
expect: {allowed: true}
