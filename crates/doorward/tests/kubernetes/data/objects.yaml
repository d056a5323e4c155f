configmap: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {app: web}}, data: {a: "1", trail: "-"}}
pod:
  apiVersion: v1
  kind: Pod
  metadata: {labels: {app: web}}
  spec:
    containers:
    - {name: app, image: "app:1", args: [a, b, c], env: [{name: A, value: "1"}], tty: true, stdin: true}
deployment:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {labels: {app: web}}
  spec:
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "app:1"}]}}
widget:
  apiVersion: example.com/v1
  kind: Widget
  metadata: {labels: {app: web}}
  spec: {trail: "-", parts: [{id: a, size: 1}, {id: b, size: 2}], free: {list: [1, 2, 3], map: {a: 1}}}
widget-v2: {apiVersion: example.com/v2, kind: Widget, spec: {trail: "-"}}
namespace: {apiVersion: v1, kind: Namespace, metadata: {labels: {tier: gold}}}
clusterrole: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {labels: {app: web}}}
scale: {apiVersion: autoscaling/v1, kind: Scale, spec: {replicas: 3}}
eviction: {apiVersion: policy/v1, kind: Eviction}
exec: {apiVersion: v1, kind: PodExecOptions, command: [ls], container: app, stdout: true}
