# Input for `doorward check`: the pod is mutated, and the Export is denied.
apiVersion: v1
kind: Pod
metadata:
  name: web-0
  labels: {app: web}
spec:
  containers:
  - name: app
    image: example.com/web:1
    livenessProbe:
      grpc: {port: 9000}
---
apiVersion: example.com/v1
kind: Export
metadata:
  name: db
  namespace: default
spec:
  slice: red
  endpoints:
  - cluster: east
  - cluster: north
