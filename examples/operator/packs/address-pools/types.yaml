namespaces: [string]
