//! What Doorward writes to a cluster: registration, placement, certificates and status.

pub mod certificates;
mod home;
pub mod lease;
