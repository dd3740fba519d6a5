"""Starting a model server, and making sure that it ends."""
