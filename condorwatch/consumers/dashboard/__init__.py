"""The web pages, and the server for them."""
