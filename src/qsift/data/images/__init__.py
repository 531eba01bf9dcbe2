"""Images: reading their files, and resizing them into rows of pixels."""
