name: OBJ-0 an excluded namespace is not checked
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: kube-public, labels: {hnc.x-k8s.io/inherited-from: a}}
expect: {allowed: true}
---
name: OBJ-0 nor is a kind that is not watched
state:
- apiVersion: hnc.x-k8s.io/v1alpha2
  kind: HNCConfiguration
  metadata: {name: config}
  spec: {resources: [{resource: configmaps}]}
request:
  object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}}
expect: {allowed: true}
---
name: OBJ-1 an unknown annotation of HNC
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/selector: x}}
expect: {allowed: false, code: 400, field: 'metadata.annotations[propagate.hnc.x-k8s.io/selector]'}
---
name: OBJ-1 a misspelt prefix, even if unchanged
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propogate.hnc.x-k8s.io/none: 'true'}}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propogate.hnc.x-k8s.io/none: 'true'}}
expect: {allowed: false, code: 400}
---
name: OBJ-1 other prefixes are free
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {hnc.x-k8s.io/note: x, a.b.hnc.x-k8s.io/x: x}}
expect: {allowed: true}
---
name: OBJ-2 select must parse
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/select: 'a in ('}}
expect: {allowed: false, code: 400, message: expected}
---
name: OBJ-2 select cannot use !=
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/select: 'a!=b'}}
expect: {allowed: false, code: 400, message: does not take}
---
name: OBJ-2 nor compare numbers
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/select: 'a>1'}}
expect: {allowed: false, code: 400}
---
name: OBJ-2 every operator that it can use
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/select: 'a=1,b==2,c in (3,4),d notin (5),e,!f'}}
expect: {allowed: true}
---
name: OBJ-2 to 5 let unchanged values be
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: r
      namespace: a
      annotations: {propagate.hnc.x-k8s.io/select: '(', propagate.hnc.x-k8s.io/treeSelect: A, propagate.hnc.x-k8s.io/none: maybe}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: r
      namespace: a
      annotations: {propagate.hnc.x-k8s.io/select: '(', propagate.hnc.x-k8s.io/treeSelect: A, propagate.hnc.x-k8s.io/none: maybe}
expect: {allowed: true}
---
name: OBJ-3 treeSelect names namespaces
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: '!a.b'}}
expect: {allowed: false, code: 400, message: '"!a.b"'}
---
name: OBJ-3 an empty item (Q7)
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: 'a,'}}
expect: {allowed: false, code: 400}
---
name: OBJ-3 two items without !
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: 'a, b'}}
expect: {allowed: false, code: 400, message: 'keep one of a, b'}
---
name: OBJ-3 one without and two with
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: 'a, !b , !c'}}
expect: {allowed: true}
---
name: OBJ-4 none is a boolean
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/none: 'yes'}}
expect: {allowed: false, code: 400}
---
name: OBJ-4 so is all
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/all: 'tRUE'}}
expect: {allowed: false, code: 400}
---
name: OBJ-4 a short boolean
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/all: T}}
expect: {allowed: true}
---
name: OBJ-5 two annotations, though one is false
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/none: 'false', propagate.hnc.x-k8s.io/treeSelect: b}}
expect: {allowed: false, code: 400, message: keep only one}
---
name: OBJ-5 removing one of three is a change
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/none: '0', propagate.hnc.x-k8s.io/all: '0'}}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: r
      namespace: a
      annotations: {propagate.hnc.x-k8s.io/none: '0', propagate.hnc.x-k8s.io/all: '0', propagate.hnc.x-k8s.io/select: x}
expect: {allowed: false, code: 400}
---
name: OBJ-5 an empty one does not count
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/none: '', propagate.hnc.x-k8s.io/treeSelect: b}}
expect: {allowed: true}
---
name: OBJ-6 a descendant has a source of this name
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {b.tree.hnc.x-k8s.io/depth: '1', a.tree.hnc.x-k8s.io/depth: '2'}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: c}}
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
expect: {allowed: false, code: 409, message: 'the Role of the same name in c;'}
---
name: OBJ-6 copies, other kinds and other trees are no clash
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1'}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: b}}
- {apiVersion: v1, kind: Namespace, metadata: {name: c}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
expect: {allowed: true}
---
name: OBJ-6 a source does not clash with itself
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {a.tree.hnc.x-k8s.io/depth: '0'}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
request:
  operation: UPDATE
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
  oldObject: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
expect: {allowed: true}
---
name: OBJ-6 treeSelect picks the descendant (Q2)
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: b}}
expect: {allowed: false, code: 409}
---
name: OBJ-6 treeSelect leaves it out (Q2)
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: '!b'}}
expect: {allowed: true}
---
name: OBJ-6 select picks the descendant (Q2)
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/select: 'env in (dev)'}}
expect: {allowed: false, code: 409}
---
name: OBJ-6 select leaves it out (Q2)
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/select: 'env=prod'}}
expect: {allowed: true}
---
name: OBJ-6 none keeps the source at home
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/none: 'true'}}
expect: {allowed: true}
---
name: OBJ-6 a false none does not
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/none: 'false'}}
expect: {allowed: false, code: 409}
---
name: OBJ-6 a value that does not parse keeps it at home
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/all: maybe}}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/all: maybe}}
expect: {allowed: true}
---
name: OBJ-6 so does the annotation of OpenShift
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {openshift.io/description: ''}}
expect: {allowed: true}
---
name: OBJ-6 and a no-propagation label
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, labels: {cattle.io/creator: norman}}
expect: {allowed: true}
---
name: OBJ-6 but not with another value
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, labels: {cattle.io/creator: nora}}
expect: {allowed: false, code: 409}
---
name: OBJ-6 the descendants cannot be read
unavailable: [Namespace]
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
expect: {allowed: false, code: 503}
---
name: OBJ-6 their sources cannot be read
state:
- apiVersion: v1
  kind: Namespace
  metadata: {name: b, labels: {a.tree.hnc.x-k8s.io/depth: '1', b.tree.hnc.x-k8s.io/depth: '0', env: dev}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
unavailable: [Role]
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
expect: {allowed: false, code: 503}
---
name: OBJ-6 a descendant that is no longer managed loses nothing
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: a}}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: kube-public
    labels: {kube-public.tree.hnc.x-k8s.io/depth: '0', a.tree.hnc.x-k8s.io/depth: '1'}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: kube-public}}
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
expect: {allowed: true}
---
name: OBJ-6 a new object that the copy of an ancestor is about to replace
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', b.tree.hnc.x-k8s.io/depth: '1', a.tree.hnc.x-k8s.io/depth: '2'}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
expect: {allowed: false, code: 409, message: the Role r in c would be overwritten by the one in a}
---
name: OBJ-6 once the copy is there, the API server answers
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', b.tree.hnc.x-k8s.io/depth: '1', a.tree.hnc.x-k8s.io/depth: '2'}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c, labels: {hnc.x-k8s.io/inherited-from: a}}}
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
expect: {allowed: true}
---
name: OBJ-6 a namesake in an ancestor that is not sent here
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', b.tree.hnc.x-k8s.io/depth: '1', a.tree.hnc.x-k8s.io/depth: '2'}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: a, annotations: {propagate.hnc.x-k8s.io/treeSelect: '!b'}}}
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
expect: {allowed: true}
---
name: OBJ-6 a namesake of another kind, or outside the ancestors
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: {c.tree.hnc.x-k8s.io/depth: '0', b.tree.hnc.x-k8s.io/depth: '1', a.tree.hnc.x-k8s.io/depth: '2'}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r, namespace: a}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: z}}
request:
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: c}}
expect: {allowed: true}
