name: OBJ-7 a copy cannot be created
request:
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: ''}}
expect: {allowed: false, code: 403}
---
name: OBJ-8 a copy cannot be deleted
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
request:
  operation: DELETE
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
expect: {allowed: false, code: 403, message: 'from a; delete it there'}
---
name: OBJ-8 except with its namespace
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b, deletionTimestamp: '2025-01-01T00:00:00Z'}}
request:
  operation: DELETE
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
expect: {allowed: true}
---
name: OBJ-8 or after it
request:
  operation: DELETE
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
expect: {allowed: true}
---
name: OBJ-8 a source can, with no lookup
unavailable: [Namespace]
request:
  operation: DELETE
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: a, annotations: {propogate.hnc.x-k8s.io/none: 'true'}}
expect: {allowed: true}
---
name: EX-1 the controller deletes copies
state:
- {apiVersion: v1, kind: Namespace, metadata: {name: b}}
request:
  operation: DELETE
  user: {username: 'system:serviceaccount:hnc-system:default'}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
expect: {allowed: true}
---
name: OBJ-9 the label cannot be removed
request:
  operation: UPDATE
  object: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
expect: {allowed: false, code: 403, field: 'metadata.labels[hnc.x-k8s.io/inherited-from]'}
---
name: OBJ-9 nor added
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
  oldObject: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: b}}
expect: {allowed: false, code: 403, field: 'metadata.labels[hnc.x-k8s.io/inherited-from]'}
---
name: OBJ-9 nor changed
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: c}}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
expect: {allowed: false, code: 403, field: 'metadata.labels[hnc.x-k8s.io/inherited-from]'}
---
name: OBJ-10 a copy keeps its labels
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a, x: '1'}}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
expect: {allowed: false, code: 403, message: 'from a; change it there'}
---
name: OBJ-10 its annotations
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}, annotations: {x: '1'}}
expect: {allowed: false, code: 403}
---
name: OBJ-10 and its body
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
    rules: [{verbs: [get]}]
expect: {allowed: false, code: 403}
---
name: OBJ-10 finalizers and status may change
request:
  operation: UPDATE
  object:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}, finalizers: [example.com/x]}
    rules: [{verbs: [get]}]
    status: {seen: true}
  oldObject:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: r, namespace: b, labels: {hnc.x-k8s.io/inherited-from: a}}
    rules: [{verbs: [get]}]
expect: {allowed: true}
