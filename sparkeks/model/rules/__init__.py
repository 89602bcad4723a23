"""The rules that say what makes a stack file or a pool file wrong."""
