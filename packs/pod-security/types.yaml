level: baseline | restricted
exemptNamespaces: [string]
