"""From items to stored scores: asking a server, importing replies, and grading them."""
