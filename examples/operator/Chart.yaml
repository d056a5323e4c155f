apiVersion: v2
name: address-pools
description: A made-up operator of address pools, which ships its admission rules as a Doorward pack
type: application
version: 0.1.0
kubeVersion: ">=1.28.0-0"
dependencies:
  - {name: doorward, version: 0.1.0, repository: "file://../../chart", condition: doorward.enabled}
