"""The tables that give a cause for a hold reason or an error line."""
