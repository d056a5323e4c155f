apiVersion: doorward.dev/v1alpha1
kind: AdmissionException
metadata:
  name: vendor-agent
spec:
  policies:
  - {name: pinned-images, rules: [no-latest]}
  namespaces: [monitoring]
  names: [agent]
  reason: the vendor ships no tags
