"""Reading each format into rows of text, and finding the types of columns that declare none."""
