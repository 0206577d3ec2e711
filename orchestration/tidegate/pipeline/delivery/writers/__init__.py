"""One writer for each kind of copy. Each prepares the new content beside the old, ready to be swapped in."""
