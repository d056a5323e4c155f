# yaml-language-server: $schema=../../../../../schemas/case.schema.json
name: a claim gets its pool's leaseTime
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: main, address: 10.0.0.7}}
expect: {allowed: true, objectContains: {spec: {leaseTime: 2h}}}
---
name: a claim keeps its own leaseTime
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: main, leaseTime: 5m}}
expect: {allowed: true, objectContains: {spec: {leaseTime: 5m}}}
---
name: a claim needs its pool
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: mian}}
expect: {allowed: false, rule: pool-exists}
---
name: a claim's address is in its pool
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: main, address: 10.0.1.7}}
expect: {allowed: false, rule: address-is-in-pool}
---
name: a claim stays in its pool
request:
  operation: UPDATE
  object: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: other}}
  oldObject: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: main}}
expect: {allowed: false, rule: pool-is-immutable}
---
name: an outage is not taken for a missing pool
unavailable: [AddressPool]
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: main}}
expect: {allowed: false, code: 503}
