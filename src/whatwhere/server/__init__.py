"""The web service and its page: it parses, calls the library, and presents."""
