//! From a review to a decision and a patch, without I/O.
