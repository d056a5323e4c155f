apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: addressclaims.ipam.example.com
spec:
  group: ipam.example.com
  scope: Namespaced
  names: {kind: AddressClaim, plural: addressclaims}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: A request for one address.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [pool]
              properties:
                pool:
                  description: The name of an AddressPool in the same namespace.
                  type: string
                address:
                  description: The address to ask for. If there is none, the operator chooses.
                  type: string
                leaseTime:
                  description: How long it keeps its address. The default is the pool's.
                  type: string
