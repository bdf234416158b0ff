"""The operator library, and the builder that turns its operators into .plait text. docs/architecture.md has a map."""
