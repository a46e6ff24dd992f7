"""Code and its data as one zip file: choosing, packing and checking the files, and importing them."""
