"""The stage step of a transfer: its layout, its change set, and loading that into staging."""
