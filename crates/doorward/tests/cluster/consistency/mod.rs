//! Lookups that hold under races, and with Doorward dead.

mod differential;
mod faults;
mod pair;
mod prechecks;
mod races;
