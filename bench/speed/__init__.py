"""Generation speed, prompt speed and time to first token, by context length."""
