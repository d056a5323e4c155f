# yaml-language-server: $schema=../../../../../schemas/case.schema.json
name: a pool beside another gets the default leaseTime
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: next, namespace: shop}, spec: {addresses: [10.0.1.0-10.0.1.9]}}
expect: {allowed: true, objectContains: {spec: {leaseTime: 12h}}}
---
name: a pool may not overlap one in any namespace
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: next, namespace: blog}, spec: {addresses: [10.0.0.255-10.0.1.9]}}
expect: {allowed: false, rule: addresses}
---
name: a pool does not overlap itself
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
request:
  operation: UPDATE
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/23]}}
  oldObject: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
expect: {allowed: true}
---
name: a range has its first address first
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: next, namespace: shop}, spec: {addresses: [10.0.1.9-10.0.1.0]}}
expect: {allowed: false, rule: addresses}
---
name: a stored pool that is not valid holds up no other
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: old, namespace: shop}, spec: {addresses: [all of them]}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
expect: {allowed: true}
---
name: a leaseTime is a duration
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2 days}}
expect: {allowed: false, rule: is-a-duration}
---
name: a short leaseTime draws a warning
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 10s}}
expect: {allowed: true, rule: long-enough, violations: 1}
---
name: an outage is not taken for free addresses
unavailable: [AddressPool]
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
expect: {allowed: false, code: 503}
---
name: a pool with a claim stays
state:
- {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: main}}
request:
  operation: DELETE
  oldObject: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
expect: {allowed: false, rule: pool-is-unused}
---
name: a pool without a claim can go
state:
- {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: other}}
request:
  operation: DELETE
  oldObject: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
expect: {allowed: true}
---
name: an outage is not taken for an unused pool
unavailable: [AddressClaim]
request:
  operation: DELETE
  oldObject: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24], leaseTime: 2h}}
expect: {allowed: false, code: 503}
