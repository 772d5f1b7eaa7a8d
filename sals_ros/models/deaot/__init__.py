"""DeAOT (Yang and Yang, NeurIPS 2022)."""
