"""Results for people and for other tools: terminal, Markdown, JUnit, the site, search."""
