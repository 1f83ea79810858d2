"""One module for each part of the console. Each gives `pages(actions) -> Pages`."""
