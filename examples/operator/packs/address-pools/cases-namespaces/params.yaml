namespaces: [blog]
