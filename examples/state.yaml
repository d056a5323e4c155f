# A cluster made of a file, for `--state`.
apiVersion: example.com/v1
kind: Slice
metadata: {name: red, namespace: default}
spec: {clusters: [east, west]}
---
apiVersion: example.com/v1
kind: Export
metadata: {name: web, namespace: default, uid: 6f1c0d52-web}
spec: {slice: red, host: web.example.com, app: web}
