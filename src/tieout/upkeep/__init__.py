"""Looking after an installation: the drill, the doctor, and the schema for editors."""
