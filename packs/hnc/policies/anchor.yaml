apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-anchor
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [subnamespaceanchors]
      operations: [CREATE, UPDATE]
  includeLifelines: true  # ANC-3 is about kube-system.
  matchConditions:
  - name: not-the-controller  # EX-1
    expression: >-
      request.userInfo.username !=
      'system:serviceaccount:' + params.controllerNamespace + ':' + params.controllerServiceAccount
  lookups:
  - name: namespaces
    apiVersion: v1
    kind: Namespace
    fields:
    - metadata.deletionTimestamp
    - metadata.annotations[hnc.x-k8s.io/managed-by]
    - metadata.annotations[hnc.x-k8s.io/subnamespace-of]
  variables:
  - name: child
    expression: object.metadata.?name.orValue('')
  # Why HNC does not manage each of the two namespaces; '' if it does.
  - name: whyUnmanaged
    expression: |-
      [request.namespace, variables.child].map(name,
        name in params.excludedNamespaces ? 'it is one of the excluded namespaces'
        : name == '' || name.matches('^' + params.includedNamespaceRegex + '$') ? ''
        : 'its name does not match ' + params.includedNamespaceRegex)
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
    - expression: >-
        !format.qualifiedName().validate(item.key).hasValue()
        && params.managedNamespaceLabels.exists(pattern, item.key.matches('^' + pattern + '$'))
      fieldPath: spec.labels
      messageExpression: >-
        '%s is not a managed label; remove it, or use a valid key that matches managedNamespaceLabels: [%s]'
          .format([strings.quote(item.key), params.managedNamespaceLabels.join(', ')])
    - expression: "!format.labelValue().validate(item.?value.orValue('')).hasValue()"
      fieldPath: spec.labels[{item.key}]
      message: give it a value of at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end
  - forEach: object.?spec.?annotations.orValue([])
    expression: >-
      !format.qualifiedName().validate(item.key).hasValue()
      && params.managedNamespaceAnnotations.exists(pattern, item.key.matches('^' + pattern + '$'))
    fieldPath: spec.annotations
    messageExpression: >-
      '%s is not a managed annotation; remove it, or use a valid key that matches managedNamespaceAnnotations: [%s]'
        .format([strings.quote(item.key), params.managedNamespaceAnnotations.join(', ')])
  # ANC-3
  - expression: request.operation != 'CREATE' || variables.whyUnmanaged[0] == ''
    reason: Forbidden
    messageExpression: >-
      'HNC does not manage %s, as %s; create the anchor in a namespace that it does'
        .format([request.namespace, variables.whyUnmanaged[0]])
  # ANC-4
  - expression: request.operation != 'CREATE' || variables.whyUnmanaged[1] == ''
    reason: Forbidden
    messageExpression: >-
      'HNC would not manage %s, as %s; choose another name'.format([variables.child, variables.whyUnmanaged[1]])
  # ANC-5
  - expression: |-
      request.operation != 'CREATE' || lookups.namespaces.get(variables.child).optMap(child,
        child.metadata.?annotations[?'hnc.x-k8s.io/subnamespace-of'].orValue('') == request.namespace
        && child.metadata.?annotations[?'hnc.x-k8s.io/managed-by'].orValue('') in ['', 'hnc.x-k8s.io']
        && !has(child.metadata.deletionTimestamp)
      ).orValue(true)
    reason: Conflict
    messageExpression: >-
      'the namespace %s exists and is no subnamespace of %s; choose another name'
        .format([variables.child, request.namespace])
---
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-anchor-deletion
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [subnamespaceanchors]
      operations: [DELETE]
  includeLifelines: true
  matchConditions:
  - name: not-the-controller  # EX-1
    expression: >-
      request.userInfo.username !=
      'system:serviceaccount:' + params.controllerNamespace + ':' + params.controllerServiceAccount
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
      subnamespaceOf: >-
        object.metadata.?annotations[?'hnc.x-k8s.io/managed-by'].orValue('') in ['', 'hnc.x-k8s.io']
        && !has(object.metadata.deletionTimestamp)
        ? [?object.metadata.?annotations[?'hnc.x-k8s.io/subnamespace-of']] : []
  variables:
  # A new subnamespace is a child before the controller has written its HierarchyConfiguration.
  - name: children
    expression: |-
      (lookups.hierarchies.by('parent', oldObject.metadata.name).map(hierarchy, hierarchy.metadata.namespace)
       + lookups.namespaces.by('subnamespaceOf', oldObject.metadata.name).map(ns, ns.metadata.name)
      ).filter(name, !(name in params.excludedNamespaces) && name.matches('^' + params.includedNamespaceRegex + '$'))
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
