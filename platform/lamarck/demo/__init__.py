"""A small colony on a real model and real tasks."""
