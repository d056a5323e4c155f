name: the probe is refused
state: [{apiVersion: v1, kind: Namespace, metadata: {name: store}}]
request:
  dryRun: true
  object: {apiVersion: v1, kind: Pod, metadata: {name: probe, namespace: store, labels: {doorward.dev/pack-probe: aws-lbc}}, spec: {}}
expect: {allowed: false, code: 403, message: the aws-lbc pack is answering}
---
name: a real pod with its label is not
state: [{apiVersion: v1, kind: Namespace, metadata: {name: store}}]
request:
  dryRun: false
  object: {apiVersion: v1, kind: Pod, metadata: {name: probe, namespace: store, labels: {doorward.dev/pack-probe: aws-lbc}}, spec: {}}
expect: {allowed: true}
---
name: nor is another dry run
state: [{apiVersion: v1, kind: Namespace, metadata: {name: store}}]
request:
  dryRun: true
  object: {apiVersion: v1, kind: Pod, metadata: {name: probe, namespace: store, labels: {app: cart}}, spec: {}}
expect: {allowed: true}
---
name: the probe does not pass while bindings cannot be read
state: [{apiVersion: v1, kind: Namespace, metadata: {name: store}}]
unavailable: [TargetGroupBinding]
request:
  dryRun: true
  object: {apiVersion: v1, kind: Pod, metadata: {name: probe, namespace: store, labels: {doorward.dev/pack-probe: aws-lbc}}, spec: {}}
expect: {allowed: false, code: 503}
---
name: nor while Services cannot
state: [{apiVersion: v1, kind: Namespace, metadata: {name: store}}]
unavailable: [Service]
request:
  dryRun: true
  object: {apiVersion: v1, kind: Pod, metadata: {name: probe, namespace: store, labels: {doorward.dev/pack-probe: aws-lbc}}, spec: {}}
expect: {allowed: false, code: 503}
