"""An editor's decisions about alt text: the app in which they are made, their store, and their way into pages."""
