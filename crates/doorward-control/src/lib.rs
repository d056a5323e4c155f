//! What Doorward writes to a cluster: registration, placement, certificates and status.
