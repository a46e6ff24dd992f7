"""Compiled building blocks: random numbers, and a multilayer perceptron for the CPU."""
