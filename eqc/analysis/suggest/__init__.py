"""What a spec's symmetries allow, as text to paste. Start at `operators.suggest`."""
