# WC-1. The controller writes these often; the condition keeps most writes from waiting for the webhook.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-worker-slice
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [worker.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [workersliceconfigs]
  matchConditions:
  - name: octet-changes
    expression: oldObject.?spec.octet != object.?spec.octet
  validations:
  - expression: "!oldObject.?spec.octet.hasValue() || oldObject.?spec.octet == object.?spec.octet"
    fieldPath: Spec.Octet
    messageExpression: >-
      'cannot be changed once it is set; keep %d'.format([oldObject.spec.octet])
---
# DF-3. The CRD's defaults inside a part apply only if the part is there, and workers rely on them.
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-worker-slice-defaults
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [worker.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [CREATE, UPDATE]
      resources: [workersliceconfigs]
  matchConditions:
  - name: lacks-a-part
    expression: >-
      !['sliceGatewayProvider', 'qosProfileDetails', 'namespaceIsolationProfile', 'externalGatewayConfig']
        .all(part, object.?spec[part].hasValue())
  variables:
  - name: defaults
    expression: >-
      {
        'sliceGatewayProvider': dyn({
          'sliceGatewayType': 'OpenVPN', 'sliceCaType': 'Local',
          'sliceGatewayServiceType': 'NodePort', 'sliceGatewayProtocol': 'UDP'}),
        'qosProfileDetails': dyn({'queueType': 'HTB'}),
        'namespaceIsolationProfile': dyn({'isolationEnabled': false}),
        'externalGatewayConfig': dyn({
          'ingress': {}, 'egress': {}, 'nsIngress': {}, 'vpcServiceAccess': {'ingress': {}, 'egress': {}}})
      }
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !has(object.spec) ? [JSONPatch{op: 'add', path: '/spec', value: variables.defaults}] :
        variables.defaults.transformList(part, value, !(part in object.spec),
          JSONPatch{op: 'add', path: '/spec/' + part, value: value})
---
# WG-1
apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: kubeslice-worker-gateway
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [worker.kubeslice.io]
      apiVersions: [v1alpha1]
      operations: [UPDATE]
      resources: [workerslicegateways]
  matchConditions:
  - name: number-changes
    expression: oldObject.?spec.gatewayNumber != object.?spec.gatewayNumber
  validations:
  - expression: oldObject.?spec.gatewayNumber.orValue(0) == object.?spec.gatewayNumber.orValue(0)
    fieldPath: Spec.GatewayNumber
    messageExpression: >-
      'cannot be changed; keep %d'.format([oldObject.?spec.gatewayNumber.orValue(0)])
