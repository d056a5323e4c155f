# DF-1: a networked slice gets the default cipher.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-slice-defaults-cipher
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [sliceconfigs]
  matchConditions:
  - name: networked-without-vpn
    expression: kubeslice.isNetworked(object) && !object.?spec.vpnConfig.hasValue()
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        (has(object.spec) ? [] : [JSONPatch{op: 'add', path: '/spec', value: {}}]) +
        [JSONPatch{op: 'add', path: '/spec/vpnConfig', value: {'cipher': 'AES-256-CBC'}}]
---
# DF-2: a slice without a network has no VPN.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-slice-defaults-no-vpn
spec:
  imports: [{name: kubeslice-library, as: kubeslice}]
  matchConstraints:
    resourceRules:
    - apiGroups: [controller.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [sliceconfigs]
  matchConditions:
  - name: vpn-without-network
    expression: "!kubeslice.isNetworked(object) && has(object.spec.vpnConfig)"
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: "[JSONPatch{op: 'remove', path: '/spec/vpnConfig'}]"
