includedNamespaceRegex: 'a|b'
managedNamespaceLabels: ['example\.com/.*']
managedNamespaceAnnotations: ['example\.org/.*']
propagatedKinds:
- {apiVersion: v1, kind: ConfigMap}
- {apiVersion: v1, kind: Secret}
- {apiVersion: example.com/v1, kind: Widget}
