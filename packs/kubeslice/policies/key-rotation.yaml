apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-key-rotation
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE]
      resources: [vpnkeyrotations]
  lookups:
  - {name: slices, apiVersion: controller.kubeslice.io/v1alpha1, kind: SliceConfig, fields: []}
  variables:
  - name: sliceName
    expression: object.?spec.sliceName.orValue('')
  validations:
  - reason: Forbidden
    checks:
    # VK-1
    - expression: variables.sliceName != ''
      message: set spec.sliceName to the slice whose keys are to be rotated
    # VK-2
    - expression: object.metadata.?name.orValue('') == variables.sliceName
      messageExpression: >-
        'name the VpnKeyRotation after its slice, "%s"'.format([variables.sliceName])
    # VK-3
    - expression: lookups.slices.get(request.namespace, variables.sliceName).hasValue()
      messageExpression: >-
        'this project has no SliceConfig "%s"; create it first'.format([variables.sliceName])
---
# VK-4
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-key-rotation-deletion
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [DELETE]
      resources: [vpnkeyrotations]
  lookups:
  - name: slices
    apiVersion: controller.kubeslice.io/v1alpha1
    kind: SliceConfig
    consistency: Strong
    fields: [metadata.deletionTimestamp]
  variables:
  - name: slice
    expression: lookups.slices.get(request.namespace, oldObject.?spec.sliceName.orValue(''))
  validations:
  - expression: "!variables.slice.hasValue() || has(variables.slice.value().metadata.deletionTimestamp)"
    reason: Forbidden
    messageExpression: >-
      'the slice "%s" still needs its keys; delete the SliceConfig instead'.format([oldObject.spec.sliceName])
