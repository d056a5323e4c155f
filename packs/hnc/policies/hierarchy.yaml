# What a HierarchyConfiguration may say, whatever the tree looks like. hnc-parent has the rest.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-hierarchy
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hierarchyconfigurations]
      operations: [CREATE, UPDATE]
  includeLifelines: true  # HC-1 is about kube-system.
  matchConditions:
  - name: not-the-controller  # EX-1
    expression: >-
      request.userInfo.username !=
      'system:serviceaccount:' + params.controllerNamespace + ':' + params.controllerServiceAccount
  variables:
  # Why HNC does not manage each of the two namespaces; '' if it does.
  - name: whyUnmanaged
    expression: |-
      [request.namespace, object.?spec.?parent.orValue('')].map(name,
        name in params.excludedNamespaces ? 'it is one of the excluded namespaces'
        : name == '' || name.matches('^' + params.includedNamespaceRegex + '$') ? ''
        : 'its name does not match ' + params.includedNamespaceRegex)
  validations:
  # HC-1
  - expression: variables.whyUnmanaged[0] == ''
    reason: Forbidden
    messageExpression: >-
      'HNC does not manage %s, as %s; only a managed namespace can have a HierarchyConfiguration'
        .format([request.namespace, variables.whyUnmanaged[0]])
  # HC-2
  - expression: variables.whyUnmanaged[1] == ''
    reason: Forbidden
    fieldPath: spec.parent
    messageExpression: >-
      'HNC does not manage %s, as %s; choose another parent'.format([object.spec.parent, variables.whyUnmanaged[1]])
  # HC-3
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
