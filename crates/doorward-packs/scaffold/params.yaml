# The largest `spec.size` that a Widget may have.
maxSize: 10
