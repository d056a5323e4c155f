# Creating an ordinary namespace meets only the first two policies. They need no lookup, so they run in
# the API server and hold while Doorward is down.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-namespace-included
spec:
  imports: [{name: hnc-library, as: hnc}]
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}
  # Where the API server cannot run mutations, an outage costs a second, and the controller adds the label.
  failurePolicy: Ignore
  timeoutSeconds: 1
  matchConditions:
  - name: lacks-the-label
    expression: "!has(object.metadata.labels) || !('hnc.x-k8s.io/included-namespace' in object.metadata.labels)"
  - name: managed  # A name that is yet to be generated counts.
    expression: hnc.willBeManaged(object.metadata, params)
  # The only write of the controller's that lacks the label. It adds it next, and must never wait.
  - name: not-the-controller-creating-a-subnamespace
    expression: >-
      !hnc.isController(request.userInfo, params) || request.operation != 'CREATE'
      || !has(object.metadata.annotations) || !('hnc.x-k8s.io/subnamespace-of' in object.metadata.annotations)
  mutations:
  # MUT-1
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        has(object.metadata.labels)
          ? [JSONPatch{op: 'add', path: '/metadata/labels/hnc.x-k8s.io~1included-namespace', value: 'true'}]
          : [JSONPatch{op: 'add', path: '/metadata/labels', value: {'hnc.x-k8s.io/included-namespace': 'true'}}]
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-namespace-labels
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE]}
  includeLifelines: true  # NS-1 is about kube-system.
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  variables:
  - name: managed
    expression: hnc.willBeManaged(object.metadata, params)
  - name: labels
    expression: 'has(object.metadata.labels) ? object.metadata.labels : dyn({})'
  - name: oldLabels
    expression: 'oldObject != null && has(oldObject.metadata.labels) ? oldObject.metadata.labels : dyn({})'
  # The keys that are added, altered or removed. An empty value is not the same as none (Q10).
  - name: changed
    expression: >-
      variables.labels.filter(key, !(key in variables.oldLabels) || variables.oldLabels[key] != variables.labels[key])
      + variables.oldLabels.filter(key, !(key in variables.labels))
  - name: changedTreeLabels
    expression: variables.changed.filter(key, key.contains('.tree.hnc.x-k8s.io/depth'))
  validations:
  # NS-1
  - expression: >-
      variables.managed
      || !('hnc.x-k8s.io/included-namespace' in variables.changed)
      || !('hnc.x-k8s.io/included-namespace' in variables.labels)
    reason: Forbidden
    message: HNC does not manage this namespace, so remove the label hnc.x-k8s.io/included-namespace
  # NS-2. A namespace may be created without the label, since MUT-1 fails open.
  - expression: >-
      !variables.managed
      || !('hnc.x-k8s.io/included-namespace' in variables.changed)
      || variables.labels[?'hnc.x-k8s.io/included-namespace'] == optional.of('true')
    reason: Forbidden
    message: HNC manages this namespace, so set the label hnc.x-k8s.io/included-namespace to "true"
  # NS-5
  - expression: size(variables.changedTreeLabels) == 0
    reason: Forbidden
    messageExpression: >-
      'only HNC may add, change or remove the tree label ' + variables.changedTreeLabels[0]
      + '; to move a namespace, set spec.parent in its HierarchyConfiguration'
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-namespace-manager
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [UPDATE]}
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  - name: managed
    expression: hnc.isManaged(object.metadata.name, params)
  - name: becomes-external
    expression: "!hnc.isExternal(oldObject.metadata) && hnc.isExternal(object.metadata)"
  lookups:
  - name: hierarchies
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    fields: [spec.parent]
  variables:
  - name: anchoredIn
    expression: hnc.anchoredIn(oldObject.metadata)
  - name: parent
    expression: >-
      variables.anchoredIn != '' ? variables.anchoredIn
      : lookups.hierarchies.get(object.metadata.name, 'hierarchy').?spec.?parent.orValue('')
  validations:
  # NS-4
  - expression: variables.parent == ''
    reason: Forbidden
    messageExpression: >-
      'only a root can be managed by another tool; take this namespace out of its parent %s first'
        .format([variables.parent])
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-namespace-deletion
spec:
  imports: [{name: hnc-library, as: hnc}]
  matchConstraints:
    resourceRules:
    - {apiGroups: [''], apiVersions: [v1], resources: [namespaces], operations: [DELETE]}
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  lookups:
  - {name: anchors, apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, fields: []}
  - name: hierarchies
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    fields: [spec.parent, spec.allowCascadingDeletion]
  - name: namespaces
    apiVersion: v1
    kind: Namespace
    fields:
    - metadata.deletionTimestamp
    - metadata.annotations[hnc.x-k8s.io/managed-by]
    - metadata.annotations[hnc.x-k8s.io/subnamespace-of]
    indexes:
      subnamespaceOf: "hnc.isSubnamespace(object.metadata) ? [hnc.subnamespaceOf(object.metadata)] : []"
  variables:
  - name: anchoredIn
    expression: hnc.subnamespaceOf(oldObject.metadata)
  - name: subnamespaces
    expression: |-
      lookups.namespaces.by('subnamespaceOf', oldObject.metadata.name)
        .map(ns, ns.metadata.name).filter(name, hnc.isManaged(name, params))
  - name: cascades
    expression: |-
      oldObject.metadata.name.follow(name, lookups.hierarchies.get(name, 'hierarchy').?spec.?parent).exists(name,
        lookups.hierarchies.get(name, 'hierarchy').?spec.?allowCascadingDeletion.orValue(false))
  validations:
  # NS-6
  - expression: >-
      variables.anchoredIn == '' || !lookups.anchors.get(variables.anchoredIn, oldObject.metadata.name).hasValue()
    reason: Forbidden
    messageExpression: >-
      'this is a subnamespace, so delete its anchor instead: kubectl delete subnamespaceanchor %s -n %s'
        .format([oldObject.metadata.name, variables.anchoredIn])
  # NS-7
  - expression: size(variables.subnamespaces) == 0 || variables.cascades
    reason: Forbidden
    messageExpression: >-
      'this namespace has subnamespaces, such as %s; delete their anchors first, '
        .format([variables.subnamespaces[0]])
      + 'or set spec.allowCascadingDeletion in its HierarchyConfiguration'
