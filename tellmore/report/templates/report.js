"use strict";

// In each example, the phrase or box under the pointer is lit, or else the focused phrase, or else the pressed one.
for (const example of document.querySelectorAll(".example")) {
  const boxes = [...example.querySelectorAll(".box")];
  const phrases = [...example.querySelectorAll(".phrase")];
  const objectsOf = (element) => (element.dataset.objects ?? element.dataset.object).split(" ");
  const state = { pointed: null, focused: null, pressed: null };

  const update = (change) => {
    Object.assign(state, change);
    const source = state.pointed ?? state.focused ?? state.pressed;
    const lit = new Set(source ? objectsOf(source) : []);
    for (const element of [...boxes, ...phrases]) {
      element.classList.toggle("lit", objectsOf(element).some((index) => lit.has(index)));
    }
    for (const phrase of phrases) phrase.setAttribute("aria-pressed", phrase === state.pressed);
    example.classList.toggle("active", lit.size > 0);
  };

  for (const element of [...boxes, ...phrases]) {
    element.addEventListener("pointerenter", () => update({ pointed: element }));
    element.addEventListener("pointerleave", () => update({ pointed: null }));
  }
  for (const phrase of phrases) {
    const press = () => update({ pressed: state.pressed === phrase ? null : phrase });
    phrase.addEventListener("focus", () => {
      if (phrase.matches(":focus-visible")) update({ pointed: null, focused: phrase });
    });
    phrase.addEventListener("blur", () => update({ focused: null }));
    phrase.addEventListener("click", press);
    phrase.addEventListener("keydown", (event) => {
      if (event.key === "Escape") update({ pressed: null });
      if (event.key === "Enter" || event.key === " ") {
        event.preventDefault();
        press();
      }
    });
  }
}
