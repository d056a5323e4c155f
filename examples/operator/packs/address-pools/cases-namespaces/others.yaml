# yaml-language-server: $schema=../../../../../schemas/case.schema.json
name: a namespace of another release is left alone
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: missing}}
expect: {allowed: true}
---
name: a pool of another release may have the same addresses
state:
- {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: shop}, spec: {addresses: [10.0.0.0/24]}}
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressPool, metadata: {name: main, namespace: blog}, spec: {addresses: [10.0.0.0/24]}}
expect: {allowed: true}
