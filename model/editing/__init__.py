"""From the drafts of any text model to a summary that an editor can publish."""
