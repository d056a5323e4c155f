//! Lookups that hold under races, and with Doorward dead.

mod differential;
mod faults;
mod packs;
mod pair;
mod prechecks;
mod races;
mod status;
