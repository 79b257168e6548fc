"""Write a comparison's page, tables and figures."""
