"""Things to look at: text tables, notebook displays and the HTML report."""
