# What a HierarchyConfiguration may say, whatever the tree looks like. hnc-parent has the rest.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-hierarchy
spec:
  imports: [{name: hnc-library, as: hnc}]
  background: false
  matchConstraints:
    resourceRules:
    - apiGroups: [hnc.x-k8s.io]
      apiVersions: [v1alpha2]
      resources: [hierarchyconfigurations]
      operations: [CREATE, UPDATE]
  includeLifelines: true  # HC-1 is about kube-system.
  matchConditions:
  - {name: not-the-controller, expression: "!hnc.isController(request.userInfo, params)"}  # EX-1
  variables:
  - name: whyUnmanaged
    expression: hnc.whyUnmanaged(request.namespace, params)
  - name: whyParentUnmanaged
    expression: hnc.whyUnmanaged(object.?spec.?parent.orValue(''), params)
  validations:
  # HC-1
  - expression: variables.whyUnmanaged == ''
    reason: Forbidden
    messageExpression: >-
      'HNC does not manage %s, as %s; only a managed namespace can have a HierarchyConfiguration'
        .format([request.namespace, variables.whyUnmanaged])
  # HC-2
  - expression: variables.whyParentUnmanaged == ''
    reason: Forbidden
    fieldPath: spec.parent
    messageExpression: >-
      'HNC does not manage %s, as %s; choose another parent'
        .format([object.spec.parent, variables.whyParentUnmanaged])
  # HC-3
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
