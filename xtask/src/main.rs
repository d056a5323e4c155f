//! Doorward's development tasks.

fn main() {}
