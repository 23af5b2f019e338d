"""The frozen intermediate representation, and the evaluator that gives it meaning."""
