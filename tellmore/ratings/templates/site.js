"use strict";

// The pages work without this. It switches the questions off while the "unrelated" box is ticked.
const box = document.querySelector("[name=unrelated]");
box?.addEventListener("change", () => {
  for (const field of document.querySelectorAll("[name^=q-]")) field.disabled = box.checked;
});
