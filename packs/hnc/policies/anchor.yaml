apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-anchor
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [subnamespaceanchors]
      operations: [CREATE, UPDATE]
  includeLifelines: true  # ANC-3 is about kube-system.
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  lookups:
  - name: namespaces
    apiVersion: v1
    kind: Namespace
    fields:
    - metadata.deletionTimestamp
    - metadata.annotations[hnc.x-k8s.io/managed-by]
    - metadata.annotations[hnc.x-k8s.io/subnamespace-of]
  - name: anchors
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: SubnamespaceAnchor
    fields: [metadata.deletionTimestamp]
    indexes:
      name: '[object.metadata.name]'
  variables:
  - name: child
    expression: object.metadata.?name.orValue('')
  - name: whyUnmanaged
    expression: hnc.whyUnmanaged(request.namespace, params)
  - name: whyChildUnmanaged
    expression: hnc.whyUnmanaged(variables.child, params)
  validations:
  # ANC-1
  - expression: "!format.dns1123Label().validate(variables.child).hasValue()"
    fieldPath: metadata.name
    message: >-
      an anchor names a namespace, so use at most 63 lower-case letters, digits or '-',
      with a letter or digit at each end
  # ANC-2, which does not stand in the way of a deletion (Q9)
  - forEach: object.?spec.?labels.orValue([])
    checks:
    - expression: hnc.isManagedKey(item.key, params.managedNamespaceLabels)
      fieldPath: spec.labels
      messageExpression: hnc.unmanagedLabelMessage(item.key, params)
    - expression: "!format.labelValue().validate(item.?value.orValue('')).hasValue()"
      fieldPath: spec.labels[{item.key}]
      message: give it a value of at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end
  - forEach: object.?spec.?annotations.orValue([])
    expression: hnc.isManagedKey(item.key, params.managedNamespaceAnnotations)
    fieldPath: spec.annotations
    messageExpression: hnc.unmanagedAnnotationMessage(item.key, params)
  # ANC-3
  - expression: request.operation != 'CREATE' || variables.whyUnmanaged == ''
    reason: Forbidden
    messageExpression: >-
      'HNC does not manage %s, as %s; create the anchor in a namespace that it does'
        .format([request.namespace, variables.whyUnmanaged])
  # ANC-4
  - expression: request.operation != 'CREATE' || variables.whyChildUnmanaged == ''
    reason: Forbidden
    messageExpression: >-
      'HNC would not manage %s, as %s; choose another name'.format([variables.child, variables.whyChildUnmanaged])
  # ANC-5
  - expression: |-
      request.operation != 'CREATE' || lookups.namespaces.get(variables.child)
        .optMap(child, hnc.anchoredIn(child.metadata) == request.namespace).orValue(true)
    reason: Conflict
    messageExpression: >-
      'the namespace %s exists and is no subnamespace of %s; choose another name'
        .format([variables.child, request.namespace])
  # ANC-5, until the controller has made the namespace of another anchor
  - forEach: >-
      request.operation != 'CREATE' || lookups.namespaces.get(variables.child).hasValue() ? []
      : lookups.anchors.by('name', variables.child).map(anchor, anchor.metadata)
    expression: item.namespace == request.namespace || has(item.deletionTimestamp) || !hnc.isManaged(item.namespace, params)
    reason: Conflict
    messageExpression: "'%s has an anchor for the namespace %s; choose another name'.format([item.namespace, item.name])"
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-anchor-deletion
spec:
  imports: [{name: hnc-library, as: hnc}]
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [subnamespaceanchors]
      operations: [DELETE]
  includeLifelines: true
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  - name: takes-its-namespace-along
    expression: oldObject.?status.?status.orValue('') == 'Ok'
  lookups:
  - name: hierarchies
    apiVersion: hnc.x-k8s.io/v1alpha2
    kind: HierarchyConfiguration
    fields: [spec.parent, spec.allowCascadingDeletion]
    indexes:
      parent: '[?object.?spec.?parent]'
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
  # A new subnamespace is a child before the controller has written its HierarchyConfiguration.
  - name: children
    expression: |-
      (lookups.hierarchies.by('parent', oldObject.metadata.name).map(hierarchy, hierarchy.metadata.namespace)
       + lookups.namespaces.by('subnamespaceOf', oldObject.metadata.name).map(ns, ns.metadata.name)
      ).filter(name, hnc.isManaged(name, params))
  - name: cascades
    expression: |-
      oldObject.metadata.name.follow(name, lookups.hierarchies.get(name, 'hierarchy').?spec.?parent).exists(name,
        lookups.hierarchies.get(name, 'hierarchy').?spec.?allowCascadingDeletion.orValue(false))
  validations:
  # ANC-6
  - expression: size(variables.children) == 0 || variables.cascades
    reason: Forbidden
    messageExpression: >-
      'the subnamespace %s has children, such as %s; remove them first, '
        .format([oldObject.metadata.name, variables.children[0]])
      + 'or set spec.allowCascadingDeletion in its HierarchyConfiguration'
