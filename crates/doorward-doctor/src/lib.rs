//! Finds the webhooks that hurt a cluster: facts, then pure checks, then findings.
