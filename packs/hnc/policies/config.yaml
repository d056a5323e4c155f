apiVersion: doorward.dev/v1alpha1
kind: AdmissionPolicy
metadata:
  name: hnc-config-stays
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [hnc.x-k8s.io], apiVersions: [v1alpha2], operations: [DELETE], resources: [hncconfigurations]}
  validations:
  # CFG-1
  - expression: oldObject.metadata.name != 'config'
    reason: Forbidden
    message: HNC needs its configuration; empty spec.resources instead of deleting it
