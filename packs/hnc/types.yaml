includedNamespaceRegex: regex
managedNamespaceLabels: [regex]
managedNamespaceAnnotations: [regex]
noPropagationLabels: {'*': string}
propagatedKinds: [{apiVersion: string, kind: string, 'resource?': string}]
