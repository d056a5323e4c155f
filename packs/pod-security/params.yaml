# The standard that pods must meet: baseline or restricted.
level: baseline

# Namespaces that are not checked, such as those of a CNI or a storage driver.
exemptNamespaces: []
