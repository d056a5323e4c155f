# Three teams, which were there before the rule.
{apiVersion: v1, kind: Namespace, metadata: {name: billing}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: monitoring}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: storefront}}
---
apiVersion: v1
kind: Pod
metadata: {name: ledger, namespace: billing}
spec:
  containers: [{name: app, image: "example.com/ledger:4.2"}]
---
apiVersion: v1
kind: Pod
metadata: {name: agent, namespace: monitoring}
spec:
  containers: [{name: agent, image: example.com/vendor/agent}]
---
apiVersion: v1
kind: Pod
metadata: {name: cache, namespace: storefront}
spec:
  containers: [{name: redis, image: "redis:latest"}]
