"""The chat client, stream parsing, and what a server says about itself."""
