"use strict";

// The pages work without this script.

// The second half of a double click may land on the next page, where it would save sliders that nobody has moved.
document.querySelector("button")?.addEventListener("click", (event) => {
  if (event.detail > 1) event.preventDefault();
});

const box = document.querySelector("[name=unrelated]");
box?.addEventListener("change", () => {
  for (const field of document.querySelectorAll("[name^=q-]")) field.disabled = box.checked;
});
