//! Reads YAML and JSON as kubectl does, and remembers where everything stood.
