"""Runs a teacher's cases on students' submissions."""
