"""The HTTP service and its page. Routes parse a request, call the library, and format its result."""
