"""The text and shapes that drawings are made of, and showing results in a notebook."""
