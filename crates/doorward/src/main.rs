//! A Kubernetes admission webhook server for rules that depend on other objects.

fn main() {}
