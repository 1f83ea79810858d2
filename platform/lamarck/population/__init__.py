"""Birth, selection and death."""
