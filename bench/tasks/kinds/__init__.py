"""What the tasks of one kind share: the prompt, the key and the verdict."""
