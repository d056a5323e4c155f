apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addresspools.ipam.example.com
spec:
  group: ipam.example.com
  scope: Namespaced
  names: {kind: AddressPool, plural: addresspools}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Addresses that claims in its namespace can be given.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [addresses]
              properties:
                addresses:
                  description: Each is a CIDR, or a first and a last address with `-` between them.
                  type: array
                  minItems: 1
                  maxItems: 8
                  items: {type: string, maxLength: 100}
                leaseTime:
                  description: How long a claim keeps its address, unless it says otherwise.
                  type: string
