name: CFG-1 the configuration cannot be deleted
request:
  operation: DELETE
  oldObject: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}}
expect: {allowed: false, code: 403}
