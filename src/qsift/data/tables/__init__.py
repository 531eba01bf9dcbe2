"""Tables: reading their files, typing their columns, and encoding those as numbers."""
