"""What a model is made of, and what its symmetries allow."""
