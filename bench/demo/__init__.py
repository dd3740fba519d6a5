"""The demo: a real llama.cpp and a small real model, on a machine that has neither."""
