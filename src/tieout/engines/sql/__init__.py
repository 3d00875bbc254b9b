"""What all SQL engines share. An engine subclasses `Session` and states its differences."""
