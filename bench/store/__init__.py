"""What a run keeps on disk: its settings, replies, scores and speed."""
