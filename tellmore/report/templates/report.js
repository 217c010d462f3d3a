"use strict";

// In each example, the phrase or box under the pointer is lit, or else the focused phrase, or else the pressed one.
for (const example of document.querySelectorAll(".example, .listed")) {
  const frame = example.querySelector(".frame");
  const boxes = [...example.querySelectorAll(".box")];
  const phrases = [...example.querySelectorAll(".phrase")];
  const objectsOf = (element) => (element.dataset.objects ?? element.dataset.object).split(" ").filter(Boolean);
  const state = { pointed: null, focused: null, pressed: null };

  const update = (change) => {
    Object.assign(state, change);
    const source = state.pointed ?? state.focused ?? state.pressed;
    const lit = new Set(source ? objectsOf(source) : []);
    for (const element of [...boxes, ...phrases]) {
      // A claim such as "on" has the boxes of two things, and is lit only with both.
      const objects = objectsOf(element);
      const shared = objects.filter((index) => lit.has(index)).length;
      element.classList.toggle("lit", element === source || (shared > 0 && (!element.dataset.note || shared === objects.length)));
    }
    for (const phrase of phrases) phrase.setAttribute("aria-pressed", phrase === state.pressed);
    example.classList.toggle("active", lit.size > 0);
    const note = example.querySelector(".note");
    if (note) note.textContent = source?.dataset.note ?? "";
  };
  const bringIntoView = (phrase) => {
    for (const element of [frame, phrase]) element.scrollIntoView({ block: "nearest" });
  };

  for (const element of [...boxes, ...phrases]) {
    // Not pointerenter, which also fires when the keyboard scrolls something under a resting pointer.
    element.addEventListener("pointermove", () => state.pointed === element || update({ pointed: element }));
    element.addEventListener("pointerleave", () => update({ pointed: null }));
  }
  for (const phrase of phrases) {
    const press = () => {
      update({ pressed: state.pressed === phrase ? null : phrase });
      if (state.pressed) bringIntoView(phrase);
    };
    phrase.addEventListener("focus", () => {
      if (!phrase.matches(":focus-visible")) return;
      update({ pointed: null, focused: phrase });
      bringIntoView(phrase);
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

// The filter of the listed texts. Without scripts it is hidden, and every text is shown.
const filter = document.querySelector(".filter");
const more = document.querySelector(".more");
if (filter && more) {
  const IMAGES_AT_ONCE = 10;
  const images = [...document.querySelectorAll(".listed")];
  let limit = IMAGES_AT_ONCE;

  const apply = () => {
    const { system, thing, words, accused } = Object.fromEntries(new FormData(filter));
    let texts = 0;
    let matching = 0;
    for (const image of images) {
      const rows = [...image.querySelectorAll(".texts > div")];
      for (const row of rows) {
        const searched = `${row.dataset.id} ${row.querySelector("dd").textContent.replaceAll(" (unsupported)", "")}`;
        row.hidden = Boolean(
          (system && row.dataset.system !== system) ||
            (thing && !row.dataset.things.split("|").includes(thing)) ||
            (accused && !("accused" in row.dataset)) ||
            !searched.toLowerCase().includes(words.trim().toLowerCase()),
        );
      }
      const shown = rows.filter((row) => !row.hidden).length;
      texts += shown;
      matching += shown > 0;
      image.hidden = shown === 0 || matching > limit;
    }
    const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
    const rest = matching > limit ? `. The first ${limit} images are shown` : "";
    filter.querySelector("output").value = `${counted(texts, "text")} about ${counted(matching, "image")}${rest}.`;
    more.hidden = matching <= limit;
  };

  filter.hidden = false;
  filter.addEventListener("submit", (event) => event.preventDefault());
  filter.addEventListener("input", () => {
    limit = IMAGES_AT_ONCE;
    apply();
  });
  more.addEventListener("click", () => {
    const last = images.findLast((image) => !image.hidden);
    limit *= 3;
    apply();
    const next = images.slice(images.indexOf(last) + 1).find((image) => !image.hidden);
    next.tabIndex = -1;
    next.focus();
  });
  window.addEventListener("pageshow", apply); // after the browser has restored the form
  apply();
}
