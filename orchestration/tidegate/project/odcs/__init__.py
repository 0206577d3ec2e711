"""Reading Open Data Contract Standard files, versions 3.0 to 3.2, into tables and rules."""
