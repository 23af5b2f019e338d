"""One small module per SDK, embedded like the runtime. eqc reads them as text, so it needs no SDK."""
