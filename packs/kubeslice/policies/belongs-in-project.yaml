# CL-1, SE-1, QS-1, SC-1. Policies run in name order, so this one's denial comes first.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-belongs-in-project
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE]
      resources: [clusters, serviceexportconfigs, sliceconfigs, sliceqosconfigs]
  lookups:
  - {name: namespaces, apiVersion: v1, kind: Namespace, fields: []}
  variables:
  - name: home
    expression: request.?namespace.orValue('')
  validations:
  - expression: >-
      lookups.namespaces.get(variables.home).?metadata.labels['kubeslice-controller-resource-name'].orValue('')
        == 'Project-' + variables.home
    fieldPath: metadata.namespace
    messageExpression: >-
      '"%s" is not the namespace of a project; create the %s in one, or create the Project first'
        .format([variables.home, request.kind.kind])
