//! The HTTPS edge: limits, deadlines, draining and metrics.
