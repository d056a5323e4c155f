//! A real etcd and kube-apiserver for tests, and the faults to put them through.
