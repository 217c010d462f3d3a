- id: alt-text
  name: Check alt text
  description: Finds images whose alt text is missing, a file name, a filler or a repeat of the caption.
  entry: tellmore alt-text --check
  language: python
  # pre-commit always installs the repository's root. These make pip take the libraries of tellmore-lite in place of its own.
  additional_dependencies: [--no-deps, --requirement=lite/locked.txt]
  require_serial: true
  files: (?i)\.(s?html?|xhtml|md|markdown|mdown|mkd|mdx|qmd|rmd|ipynb|rst|js|jsx|tsx|aspx|astro|cshtml|ejs|erb|gohtml|handlebars|hbs|heex|j2|jinja2?|jsp|liquid|mustache|njk|php|phtml|razor|svelte|tmpl|tpl|twig|vue)$
