# yaml-language-server: $schema=../schemas/case.schema.json
name: an export needs its slice
request:
  object: {apiVersion: example.com/v1, kind: Export, metadata: {name: db, namespace: default}, spec: {slice: blue}}
expect: {allowed: false, code: 422, field: spec.slice, message: no Slice is called blue}
---
name: an export whose slice exists is admitted
state:
- {apiVersion: example.com/v1, kind: Slice, metadata: {name: blue, namespace: default}, spec: {clusters: [east]}}
request:
  object: {apiVersion: example.com/v1, kind: Export, metadata: {name: db, namespace: default}, spec: {slice: blue}}
expect: {allowed: true}
---
name: an outage is not the user's fault
unavailable: [Slice]
request:
  object: {apiVersion: example.com/v1, kind: Export, metadata: {name: db, namespace: default}, spec: {slice: blue}}
expect: {allowed: false, code: 503}
