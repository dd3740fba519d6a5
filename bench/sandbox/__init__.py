"""Docker and bubblewrap, and the judge that runs solutions inside them."""
