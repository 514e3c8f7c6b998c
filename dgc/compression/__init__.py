"""`compress` and `summarize`: validation, solver selection and the `Summary`."""
