apiVersion: v2
name: doorward
description: An admission webhook server for rules that depend on other objects, which does not take the cluster down
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.24.0-0"
keywords: [admission, webhook, policy, cel]
dependencies:
  - {name: crds, version: 0.1.0, condition: crds.enabled}
