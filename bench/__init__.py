"""Local LLM Benchmarks: how good and how fast is a language model on your own hardware?"""

__version__ = "0.1.0"
