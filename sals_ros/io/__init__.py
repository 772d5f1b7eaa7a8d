"""Images, videos, CSV files, RLE masks, image messages and bags."""
