//! Answers lookups from a cluster: a watch cache of bounded age, with live reads behind it.
