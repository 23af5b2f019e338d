"""The operators and states that a spec's symmetries allow."""
