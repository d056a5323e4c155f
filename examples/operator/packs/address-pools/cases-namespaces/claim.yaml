# yaml-language-server: $schema=../../../../../schemas/case.schema.json
name: a namespace of another release is left alone
request:
  object: {apiVersion: ipam.example.com/v1, kind: AddressClaim, metadata: {name: web, namespace: shop}, spec: {pool: missing}}
expect: {allowed: true}
