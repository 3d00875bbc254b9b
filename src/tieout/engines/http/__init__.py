"""An HTTP API that answers in JSON, as a source."""
