"""Streams that are made of framed records.

A `Framer` splits and wraps, a `Converter` turns the text of a record, and `Framed` drives the two.
"""
