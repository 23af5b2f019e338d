"""Running circuits in an SDK: exactly, with shots, or under noise."""
