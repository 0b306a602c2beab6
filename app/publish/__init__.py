"""Taking results out to a spreadsheet, and back into a site."""
