"""The store as SQL views, and the results of a query as text."""
