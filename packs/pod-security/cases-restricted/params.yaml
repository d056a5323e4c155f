level: restricted
exemptNamespaces: [cni]
