"""The routes. Each parses a request, calls the library, and formats its result."""
