"""The source's rows as the target should hold them: window, watermark, renames, values and transforms."""
