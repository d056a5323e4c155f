# The namespaces that this release of the operator manages. Empty means all.
namespaces: []
# The leaseTime of a pool that gives none.
leaseTime: 12h
