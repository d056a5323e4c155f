//! Kubernetes' dialect of CEL: values, compiler, libraries and cost.
