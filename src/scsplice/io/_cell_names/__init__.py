"""Match cells by name, although each tool decorates the names in its own way."""
