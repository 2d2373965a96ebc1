"""Users' files and frames, in and out, and the schema that describes their columns."""
