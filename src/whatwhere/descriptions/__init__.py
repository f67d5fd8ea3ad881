"""Any feature by its name, as a table of numbers, a file or a drawing: what ``whatwhere describe`` does."""
