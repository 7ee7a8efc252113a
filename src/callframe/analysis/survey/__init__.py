"""Finds all the functions of a program and analyses them, in several processes."""
