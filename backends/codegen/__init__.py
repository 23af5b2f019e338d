"""From a Program to the text of Python modules."""
