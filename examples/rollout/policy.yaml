apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: pinned-images
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  validationActions: [Audit]
  existingViolations: Allow
  podTemplates: {}
  validations:
  - name: no-latest
    forEach: object.spec.containers
    expression: image(item.image).tag() != 'latest'
    fieldPath: spec.containers[{index}].image
    messageExpression: item.image + ' can change; name a version'
