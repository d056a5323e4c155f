//! What kinds a cluster serves, and how apply configurations merge into them.
