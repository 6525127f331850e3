"""The human: reading clips, finding the skeleton's parts, and detecting contacts."""
