"""Offers the store to SQL: views over the derived tables and the stored records, and running a query."""
