"""Opinions: polarities of given aspects, opinions in raw text, a student, a summary's counts, and speed."""

ENCODER = "FacebookAI/roberta-base"
