# See docs/ci.md. A policy depends on its CRDs and bindings, so each hook takes its paths from `args`
# instead of from the staged files.
- id: doorward-lint
  name: doorward lint
  description: Finds what would make an admission policy do nothing, or fail on an ordinary object
  entry: doorward lint
  language: system
  files: \.(ya?ml|json)$
  pass_filenames: false
- id: doorward-test
  name: doorward test
  description: Runs test cases against admission policies
  entry: doorward test
  language: system
  files: \.(ya?ml|json)$
  pass_filenames: false
