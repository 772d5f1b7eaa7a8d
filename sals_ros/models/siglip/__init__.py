"""SigLIP 2, which embeds images and text in one space."""
