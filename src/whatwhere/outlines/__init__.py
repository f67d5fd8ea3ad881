"""Finding textureless objects by their outlines: voting, edge alignment and scoring."""
