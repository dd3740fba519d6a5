"""Tasks whose items come from a user's own file."""
